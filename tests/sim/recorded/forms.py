"""PTX instructions in many forms, each as a kernel that runs it on random registers.

A form is PTX text that reads a0.. (operands), c0.. (accumulators) and the shared `tile`, and writes
d0... For 64 bits it has x, y and z, and w for a result. For 16 it has h0 to h3, and g.
"""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

import ladder
from ladder._files import cache_dir, write_atomically
from tests.sim.recorded import probe

THREADS, TILE_WORDS, OPERANDS, MOST_SUMS = 128, 10240, 16, 128
STRIDE = OPERANDS + MOST_SUMS
# Bits in all, and of the exponent.
REALS = {"f16": (16, 5), "bf16": (16, 8), "tf32": (32, 8), "f32": (32, 8), "f64": (64, 11)}
REALS |= {"e4m3": (8, 4), "e5m2": (8, 5)}


def bits_of(kind):
    return REALS[kind][0] if kind in REALS else int(kind[1:])


def words(random, count, kind, *, wild):
    """Reals of about the same size, or `wild` ones of any, with some zeros, infinities and NaNs."""
    if kind not in REALS:
        any_bits = random.randint(0, 2**32, count, dtype=np.uint32)
        small = (random.randint(-3, 70, count) % 2**32).astype(np.uint32)
        return np.where(random.rand(count) < 0.3 * wild, small, any_bits)
    bits, exponent_bits = REALS[kind]
    size, fraction_bits, top = count * 32 // bits, bits - 1 - exponent_bits, 2**exponent_bits - 1
    exponent = random.randint(*((0, top) if wild else (top // 2 - 4, top // 2 + 3)), size)
    fraction = random.randint(0, 2**fraction_bits, size, dtype=np.uint64)
    if wild:
        exponent[random.rand(size) < 0.1] = 0
        exponent[random.rand(size) < 0.003 * wild] = top
        fraction[random.rand(size) < 0.2] = 0
    sign = random.randint(0, 2, size, dtype=np.uint64)
    whole = (sign << np.uint64(exponent_bits) | exponent.astype(np.uint64)) << np.uint64(
        fraction_bits
    )
    return (whole | fraction).astype(f"<u{bits // 8}").view(np.uint32)


@dataclass(frozen=True)
class Form:
    text: str
    results: int
    operand_type: str
    sum_type: str = "b32"
    descriptors: tuple = (0, 0)  # of A and B, from the tile's start
    wild: int = 0

    def run(self, name, device):
        random = probe.random_for(name)
        draw = functools.partial(words, random, wild=self.wild)
        tile = draw(TILE_WORDS, self.operand_type)
        operands = draw(THREADS * OPERANDS, self.operand_type).reshape(THREADS, -1)
        sums = draw(THREADS * MOST_SUMS, self.sum_type).reshape(THREADS, -1)
        data = np.concatenate([tile, np.hstack([operands, sums]).ravel()])
        halves = [bits >> shift & 0xFFFFFFFF for bits in self.descriptors for shift in (0, 32)]
        out = probe.run(
            rung(), [_texts().index((self.text, self.results)), 0, *halves], data, device
        )
        return out[: THREADS * STRIDE].reshape(THREADS, STRIDE)[:, : self.results]


def regs(letter, count, first=0):
    return "{" + ", ".join(f"{letter}{i}" for i in range(first, first + count)) + "}"


def descriptor(start, leading, stride, swizzle, first_row=0):
    mode = {0: 0, 128: 1, 64: 2, 32: 3}[swizzle]
    return start // 16 | leading // 16 << 16 | stride // 16 << 32 | first_row << 49 | mode << 62


def wgmma(n, d, a, b=None, *, in_registers=False, options=None, swizzle=128, at=(0, 0), **rest):
    count = n * bits_of(d) // 64
    default = "" if a not in REALS else ", 1, 1" + (", 0" * (2 - in_registers)) * (bits_of(a) == 16)
    suffix = ".and.popc" * (a == "b1")
    text = "".join(f"mov.b32 d{i}, c{i};" for i in range(count)) + "wgmma.fence.sync.aligned;"
    text += f"wgmma.mma_async.sync.aligned.m64n{n}k{256 // bits_of(a)}.{d}.{a}.{b or a}{suffix}"
    text += f" {regs('d', count)}, {regs('a', 4) if in_registers else 'first'}, second, "
    text += f"{options or '1' + default}; wgmma.commit_group.sync.aligned;"
    strides = (2048, 1024) if swizzle else (128, 256)
    first, second = (descriptor(start + at[0], *strides, swizzle, at[1]) for start in (0, 4096))
    return Form(text + "wgmma.wait_group.sync.aligned 0;", count, a, d, (first, second), **rest)


def _wgmmas():
    kinds = [("f32", a, a) for a in ("f16", "bf16", "tf32")] + [("f16", "f16", "f16")]
    kinds += [(d, a, b) for d in ("f32", "f16") for a, b in [("e4m3",) * 2, ("e5m2",) * 2]]
    kinds += [
        ("f32", "e4m3", "e5m2"),
        ("s32", "s8", "s8"),
        ("s32", "u8", "s8"),
        ("s32", "b1", "b1"),
    ]
    for kind in kinds:
        name = f"wgmma {'.'.join(kind)}"
        yield name, wgmma(32, *kind)
        yield f"{name}, wild", wgmma(32, *kind, wild=1)
        yield f"{name}, A in registers", wgmma(16, *kind, in_registers=True)
    for n, a in zip(range(8, 257, 8), itertools.cycle(["bf16", "e4m3", "tf32", "f16"])):
        yield f"wgmma n{n} {a}", wgmma(n, "f32", a)
    for swizzle, transposes in itertools.product((0, 32, 64, 128), ("0, 0", "1, 1")):
        same = {"swizzle": swizzle, "options": f"1, 1, 1, {transposes}"}
        name = f"wgmma swizzle {swizzle}, transposes {transposes}"
        yield name, wgmma(128, "f32", "f16", **same)
        yield (
            f"{name}, 416 bytes in",
            wgmma(128, "f32", "f16", **same, at=(416 & -max(swizzle, 16), 0)),
        )
        if swizzle:
            yield f"{name}, base offset", wgmma(128, "f32", "f16", **same, at=(384, 3))
    for options in ("0, 1, 1, 0, 1", "1, -1, 1, 1, 0", "1, -1, -1, 0, 0"):
        yield f"wgmma {options}", wgmma(16, "f32", "bf16", options=options)


def _doubles(instruction, counts):
    """The same with registers of 64 bits: counts of A, B and C."""
    a, b, c = counts
    text = f".reg .b64 A<{a + b}>, C<{c}>, D<{c}>;"
    text += "".join(f"mov.b64 A{i}, {regs('a', 2, 2 * i % OPERANDS)};" for i in range(a + b))
    text += "".join(f"mov.b64 C{i}, {regs('c', 2, 2 * i)};" for i in range(c))
    text += f"{instruction} {regs('D', c)}, {regs('A', a)}, {regs('A', b, a)}, {regs('C', c)};"
    text += "".join(f"mov.b64 {regs('d', 2, 2 * i)}, D{i};" for i in range(c))
    return Form(text, 2 * c, "f64", "f64")


def product(instruction, counts, a, c, **rest):
    if a == "f64":
        return _doubles(instruction, counts[1:])
    operands = (regs("a", counts[1]), regs("a", counts[2], 8), regs("c", counts[3]))
    text = f"{instruction} {regs('d', counts[0])}, {', '.join(operands)};"
    return Form(text, counts[0], a, c, **rest)


def _mmas():
    shapes = {"f16": [(16, 8), (16, 16)], "bf16": [(16, 8), (16, 16)], "tf32": [(16, 4), (16, 8)]}
    shapes |= {"e4m3": [(16, 32)], "e5m2": [(16, 32)], "f64": [(8, 4), (16, 4), (16, 8), (16, 16)]}
    shapes |= {"s8": [(8, 16), (16, 16), (16, 32)], "u4": [(8, 32), (16, 32), (16, 64)]}
    shapes |= {"b1": [(8, 128), (16, 128), (16, 256)]}
    for a, sizes in shapes.items():
        sums = {"f16": ("f32", "f16"), "f64": ("f64",)}.get(a, ("f32" if a in REALS else "s32",))
        for (m, k), d, wild in itertools.product(sizes, sums, (0, 1)):
            word, name = max(bits_of(a), 32) * 32, f"m{m}n8k{k}.row.col.{d}.{a}.{a}.{d}"
            name += ".and.popc" * (a == "b1")
            of_sums = m * 8 * bits_of(d) // word
            counts = (of_sums, m * k * bits_of(a) // word, 8 * k * bits_of(a) // word, of_sums)
            if not wild or a in REALS and a != "f64":
                form = product(f"mma.sync.aligned.{name}", counts, a, d, wild=wild)
                yield f"mma {name}{', wild' * wild}", form
    for layouts, d in [("row.col", "f32"), ("col.row", "f32"), ("row.row", "f16")]:
        name, count = f"m8n8k4.{layouts}.{d}.f16.f16.{d}", bits_of(d) // 4
        yield f"mma {name}", product(f"mma.sync.aligned.{name}", (count, 2, 2, count), "f16", d)


def _wmmas():
    three = [(16, 16, 16), (32, 8, 16), (8, 32, 16)]
    kinds = [(shape, a, d) for shape in three for a, d in [("f16", "f32"), ("f16", "f16")]]
    kinds += [(shape, a, d) for shape in three for a, d in [("bf16", "f32"), ("s8", "s32")]]
    kinds += [((16, 16, 8), "tf32", "f32"), ((8, 8, 32), "s4", "s32"), ((8, 8, 128), "b1", "s32")]
    for ((m, n, k), a, d), layouts in itertools.product(kinds, [("row", "col"), ("col", "row")]):
        if bits_of(a) < 8 and layouts[0] == "col":
            continue
        shape, of_sums = f"m{m}n{n}k{k}", m * n * bits_of(d) // 1024
        of_a, of_b = (8 if a == "f16" else side * k * bits_of(a) // 1024 for side in (m, n))
        held = regs("d", of_a), regs("d", of_b, of_a), regs("d", of_sums, of_a + of_b)
        load = "wmma.load.{}.sync.aligned.{}." + shape + ".shared.{} {}, [tile + {}], {};"
        text = load.format("a", layouts[0], a, held[0], 0, 1024 // bits_of(a))
        text += load.format("b", layouts[1], a, held[1], 4096, 1024 // bits_of(a))
        types = f"{d}.{d}" if a == "f16" else f"{d}.{a}.{a}.{d}"
        text += f"wmma.mma{'.and.popc' * (a == 'b1')}.sync.aligned.{'.'.join(layouts)}.{shape}"
        text += f".{types} {held[2]}, {held[0]}, {held[1]}, {regs('c', of_sums)};"
        text += load.format("c", layouts[0], d, regs("d", of_sums, of_a + of_b + of_sums), 0, 32)
        name = f"wmma {shape} {d}.{a} {'.'.join(layouts)}"
        yield name, Form(text, of_a + of_b + 2 * of_sums, a, d)
    yield "wmma f64", _doubles("wmma.mma.sync.aligned.row.col.m8n8k4.f64.f64.f64.f64", (1, 1, 2))


def _scalars():
    """Instructions for one lane, or for a few. Those of a row share a kernel, and its operands."""
    rows = [
        ("b32", "add.sat.s32|mul.hi.s32|mul.hi.u32|mul24.lo.s32|mul24.hi.u32|min.s32|max.u32", 2),
        ("b32", "shl.b32|shr.s32|shr.u32|bmsk.wrap.b32|bmsk.clamp.b32|sub.sat.s32|min.relu.s32", 2),
        ("b32", "mad.hi.s32|sad.s32|dp4a.s32.u32|dp2a.hi.u32.s32|prmt.b32|bfe.s32|bfe.u32", 3),
        ("b32", "shf.l.wrap.b32|shf.r.clamp.b32|slct.b32.s32|mad24.lo.u32", 3),
        ("b32", "popc.b32|clz.b32|brev.b32|bfind.s32|bfind.shiftamt.u32|abs.s32|cnot.b32", 1),
        ("b32", "cvt.rn.f32.s32|cvt.rz.f32.u32|cvt.s32.s8|cvt.sat.u8.s32|cvt.sat.s16.u32", 1),
        ("f32", "add.f32|add.rz.f32|sub.rm.f32|mul.rp.f32|mul.ftz.f32|add.sat.f32|div.rn.f32", 2),
        ("f32", "min.f32|max.f32|max.NaN.f32|set.ltu.u32.f32|set.ge.f32.f32|div.rz.f32", 2),
        ("f32", "fma.rn.f32|fma.rz.f32|fma.rm.f32|fma.rp.ftz.f32|fma.rn.sat.f32", 3),
        ("f32", "sqrt.rn.f32|rcp.rn.f32|cvt.rni.s32.f32|cvt.rzi.u32.f32|cvt.rmi.f32.f32", 1),
        ("f32", "cvt.rna.tf32.f32|cvt.rn.tf32.f32|cvt.sat.f32.f32|cvt.rpi.s32.f32", 1),
        ("f32", "cvt.rn.f16x2.f32|cvt.rz.f16x2.f32|cvt.rn.relu.bf16x2.f32|cvt.rn.bf16x2.f32", 2),
        ("f16", "add.f16x2|mul.f16x2|max.f16x2|sub.sat.f16x2|set.lt.f16x2.f16x2", 2),
        ("f16", "fma.rn.f16x2|fma.rn.relu.f16x2|fma.rn.ftz.f16x2", 3),
        ("bf16", "fma.rn.bf16x2|fma.rn.relu.bf16x2", 3),
        ("bf16", "add.bf16x2|mul.bf16x2|min.bf16x2", 2),
    ]
    texts = [
        (kind, [f"{op} D, {regs('a', count)[1:-1]};" for op in ops.split("|")])
        for kind, ops, count in rows
    ]
    wide = "{}; mov.b64 {{lo, hi}}, w; xor.b32 D, lo, hi;".format
    narrow = "{}; cvt.u32.u16 D, g;".format
    whole = [
        "mul.hi.s64 w, x, y",
        "mul.hi.u64 w, x, y",
        "shr.s64 w, x, a5",
        "mul.wide.s32 w, a0, a1",
    ]
    whole += ["cvt.rn.f64.s64 w, x", "or.b64 y, y, 1; div.s64 w, x, y", "rem.u64 w, x, y"]
    doubles = [
        "fma.rn.f64 w, x, y, z",
        "add.rz.f64 w, x, y",
        "div.rn.f64 w, x, y",
        "cvt.rzi.s64.f64 w, x",
    ]
    eights = [f"cvt.rn.satfinite.{to}x2.f32 g, a0, a1" for to in ("e4m3", "e5m2")]
    texts += [("b32", list(map(wide, whole))), ("f64", list(map(wide, doubles)))]
    texts += [("f32", [*map(narrow, [*eights, "cvt.rn.f16.f32 g, a0", "cvt.rz.bf16.f32 g, a0"])])]
    texts += [("f16", ["cvt.rn.f16x2.e4m3x2 D, h0;", "cvt.f32.f16 D, h1;", "cvt.f32.bf16 D, h2;"])]
    texts += [("b32", [
        "add.cc.u32 lo, a0, a1; addc.u32 D, a2, a3;",
        "sub.cc.u32 lo, a0, a1; subc.u32 D, a2, a3;",
        "mad.lo.cc.u32 lo, a0, a1, a2; madc.hi.u32 D, a0, a1, a3;",
        "lop3.b32 D, a0, a1, a2, (0xf0 & 0xcc) ^ 0xaa;",
        "bfi.b32 D, a0, a1, a2, a3;",
        "and.b32 lo, a1, 31; fns.b32 D, a0, lo, -2;",
        "setp.lt.s32 p, a0, a1; setp.hs.xor.u32 p|q, a2, a3, !p; selp.b32 D, a4, a5, q;",
        "redux.sync.min.s32 D, a0, -1;",
        "and.b32 lo, a0, 3; match.any.sync.b32 D, lo, -1;",
        "setp.gt.s32 p, a0, 0; vote.sync.ballot.b32 D, !p, -1;",
        "movmatrix.sync.aligned.m8n8.trans.b16 D, a0;",
    ])]  # fmt: skip
    for kind, lines in texts:
        text = "".join(line.replace("D", f"d{i}") for i, line in enumerate(lines))
        for wild in (0,) if kind == "f64" else (0, 20):  # a double's NaN keeps its payload
            name = f"{lines[0].split()[0]} and others{', wild' * bool(wild)}"
            yield name, Form(text, len(lines), kind, wild=wild)


FORMS = dict(itertools.chain(_wgmmas(), _mmas(), _wmmas(), _scalars()))

_FILE = """\
#include "ladder.cuh"
LADDER_RUNG(types = fp32, arch = sm_90a);
struct Choice { uint32_t form, unused; uint64_t first, second; };
__device__ uint32_t fill_tile(const float* from) {
  __shared__ alignas(1024) float tile[%(TILE_WORDS)d];
  for (int i = threadIdx.x; i < %(TILE_WORDS)d; i += blockDim.x) tile[i] = from[i];
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  return __cvta_generic_to_shared(tile);
}
#define FORM(name, text) __global__ void name(const float* in, float* out, Choice choice) { \\
  const uint32_t tile = fill_tile(in); \\
  asm volatile("{" text "}" :: "l"(in + %(TILE_WORDS)d + threadIdx.x * %(STRIDE)d), \\
               "l"(out + threadIdx.x * %(STRIDE)d), "r"(tile), \\
               "l"(choice.first + tile / 16), "l"(choice.second + tile / 16) : "memory"); }
%(forms)s
void gemm(const Problem& p) {
  Choice choice;
  cudaMemcpy(&choice, p.a, sizeof choice, cudaMemcpyDeviceToHost);
  decltype(&form0) forms[] = {%(names)s};
  forms[choice.form]<<<1, %(THREADS)d, 0, p.stream>>>(p.b, p.c, choice);
}
"""


@functools.cache
def _texts():
    return list(dict.fromkeys((form.text, form.results) for form in FORMS.values()))


def _kernel(number, text, results):
    whole = f".reg .b32 a<16>, c<{MOST_SUMS}>, d<{MOST_SUMS}>, lo, hi, tile; .reg .pred p, q;"
    whole += ".reg .b64 x, y, z, w, first, second; .reg .b16 h<4>, g;"
    whole += "mov.b32 tile, %2; mov.b64 first, %3; mov.b64 second, %4;"
    for letter, start, count in (("a", 0, OPERANDS), ("c", OPERANDS, results)):
        loads = (
            f"ld.v4.b32 {regs(letter, 4, i)}, [%0 + {start + i} * 4];" for i in range(0, count, 4)
        )
        whole += "".join(loads)
    whole += "mov.b64 x, {a0, a1}; mov.b64 y, {a2, a3}; mov.b64 z, {a4, a5};"
    whole += "mov.b32 {h0, h1}, a0; mov.b32 {h2, h3}, a1;" + text
    whole += "".join(f"st.b32 [%1 + {4 * i}], d{i};" for i in range(results))
    return f'FORM(form{number}, "{whole}")'


@functools.cache
def rung():
    """The file is kept beside the builds, so that its own is found again."""
    kernels = [_kernel(number, *each) for number, each in enumerate(_texts())]
    names = ", ".join(f"form{number}" for number in range(len(kernels)))
    text = _FILE % (globals() | {"forms": "\n".join(kernels), "names": names})
    path = (cache_dir() / "builds").resolve() / "probes" / "forms.cu"
    if not path.exists() or path.read_text() != text:
        write_atomically(path, text)
    return ladder.load(path)
