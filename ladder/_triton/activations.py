"""The activations that rung 20 can apply to its accumulators."""

import triton
import triton.language as tl


@triton.jit
def normal_cdf(x):
    """Abramowitz and Stegun's 26.2.17, within 1e-7. tl.erf is too long to be worth fusing."""
    t = tl.fdiv(1.0, 1 + 0.2316419 * tl.abs(x))
    series = 0.31938153 + t * (-0.35656378 + t * (1.78147794 + t * (-1.82125598 + t * 1.33027443)))
    tail = series * t * tl.exp2(-0.72134752 * x * x - 1.32574806)  # the power is the normal density
    return tl.where(x < 0, tail, 1 - tail)


@triton.jit
def activated(x, ACTIVATION: tl.constexpr):
    if ACTIVATION == "relu":
        x = tl.where(x < 0, 0.0, x)  # tl.maximum would turn NaN into 0
    elif ACTIVATION == "gelu":
        x = x * normal_cdf(x)
    elif ACTIVATION == "silu":
        x = x * tl.sigmoid(x)
    return x
