"""The search: what it tries, what it drops, and what it keeps."""

import math
import pickle

import pytest

import ladder
from ladder._build.arch import Arch
from ladder._build.card import Card
from ladder._measure.space import is_tunable, kernel_with, search_space
from ladder._measure.timer import BRIEF, FULL, GLANCE
from ladder._measure.tune import kept_tuning, tune
from ladder._run.rung import kernel_of
from ladder._run.tuned import save_tuning, tuning_path

KERNEL = """
#include "ladder.cuh"

constexpr int ROWS = tunable("ROWS", 8, {4, 8, 16, 64});
constexpr int COLS = tunable("COLS", 16, {16, 32});
constexpr int THREADS = tunable("THREADS", ROWS * COLS);
static_assert(THREADS <= 512, "too many threads");

__global__ void mine(Problem p) {
  const int row = blockIdx.y * ROWS + threadIdx.x / COLS;
  const int col = blockIdx.x * COLS + threadIdx.x % COLS;
  if (row >= p.m || col >= p.n) return;
  float acc = ROWS == 4;  // so that two of the configurations are wrong
  for (int k = 0; k < p.k; ++k) acc += p.a[row * p.lda + k] * p.b[k * p.ldb + col];
  store(p, row, col, acc);
}

void gemm(const Problem& p) {
  mine<<<dim3(ceil_div(p.n, COLS), ceil_div(p.m, ROWS)), THREADS, 0, p.stream>>>(p);
}
"""


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.cu").write_text(KERNEL)
    return ladder.load(tmp_path / "mine.cu")


def test_a_size_that_follows_from_others_still_does_in_the_process_that_checks_it(mine):
    candidate = ladder.Rung(kernel_with(mine, {"ROWS": 16, "COLS": 32}), mine.name, None)
    assert pickle.loads(pickle.dumps(candidate)).config == {"ROWS": 16, "COLS": 32, "THREADS": 512}


def test_a_saved_rung_whose_setting_has_left_its_file_is_refused(mine):
    saved = pickle.dumps(mine.configure(COLS=32))
    mine.path.write_text(KERNEL.replace('tunable("COLS", 16, {16, 32})', "16"))
    with pytest.raises(ValueError, match="has no setting COLS"):
        pickle.loads(saved)


def test_the_space_is_split_by_the_files_own_assertions(mine):
    space = search_space(mine)
    assert space.legal[0] == space.default == {"ROWS": 8, "COLS": 16}
    assert len(space.legal) == 6
    assert space.illegal == {"too many threads": 2}
    assert space.sample(3) == space.sample(None)[:3]
    assert space.sample(1) == [space.default]


@pytest.mark.parametrize("arch", ["sm_86", "sm_90"])
@pytest.mark.parametrize("rung", [*filter(is_tunable, ladder.rungs())], ids=repr)
def test_every_legal_configuration_of_a_rung_can_be_configured(rung, arch):
    space = search_space(rung, arch=Arch.parse(arch))
    source = kernel_of(rung).source
    combinations = math.prod(len(each) for each in source.tunables.values() if each)
    assert len(space.legal) + sum(space.illegal.values()) == combinations
    assert len(space.legal) > 10
    for config in space.sample(5):
        assert rung.configure(**config).config.items() >= config.items()


def test_the_fastest_right_configuration_wins_and_is_used_from_then_on(pretend, mine):
    def build(kernel):
        if dict(kernel.settings) == {"ROWS": 16, "COLS": 32}:
            raise ladder.BuildError("mine.cu does not compile:\nptxas error: too many registers")

    pretend.build = build
    pretend.is_wrong = lambda rung, shape: rung.config["ROWS"] == 4
    pretend.percent = lambda rung: 99 if rung.config["ROWS"] == 4 else rung.config["COLS"]
    seen = []
    tuning = tune(mine, progress=lambda done, total, candidate: seen.append((done, total)))

    assert tuning.best == {"ROWS": 8, "COLS": 32}
    assert mine.config == {"ROWS": 8, "COLS": 32, "THREADS": 256}
    assert kept_tuning(mine) == tuning
    assert seen == [(done, 6) for done in range(1, 7)]
    reasons = sorted(each.dropped[:11] for each in tuning.candidates if each.percent is None)
    assert reasons == ["it fails on", "it fails on", "ptxas error"]
    assert [effort for *_, effort in pretend.timed] == [GLANCE] * 3 + [FULL] * 3


def test_the_default_is_always_a_finalist(pretend, mine):
    pretend.percent = lambda rung: 1 if rung.config["THREADS"] == 128 else 50
    tuning = tune(mine)
    assert tuning.finalists[-1].config == tuning.default != tuning.best


def test_a_gain_within_the_noise_does_not_unseat_the_default(pretend, mine):
    pretend.percent = lambda rung: 50.1 if rung.config["ROWS"] == 16 else 50
    tuning = tune(mine)
    assert tuning.best == tuning.default != tuning.finalists[0].config


def test_a_result_belongs_to_one_card_and_one_source(pretend, mine):
    tune(mine)
    first, pretend.card = pretend.card, Card("Another GPU", pretend.card.arch, 4)
    assert kept_tuning(mine) is None
    pretend.card = first
    mine.path.write_text(f"// A new comment.\n\n{KERNEL}")
    assert kept_tuning(mine) is not None

    kept = tuning_path(first).read_text()
    mine.path.write_text(KERNEL + "constexpr int NEW = 1;\n")
    assert kept_tuning(mine) is None
    with pytest.warns(UserWarning, match="has changed since it was tuned"):
        assert mine.config["ROWS"] == 8
    assert tuning_path(first).read_text() == kept


def test_nothing_is_kept_if_every_configuration_is_wrong(pretend, mine):
    pretend.is_wrong = lambda rung, shape: True
    with pytest.raises(ValueError, match="no sizes to keep"):
        tune(mine, limit=2)
    assert not tuning_path(pretend.card).exists()


def test_a_damaged_tuning_file_stops_the_search_before_it_starts(pretend, mine):
    path = tuning_path(pretend.card)
    path.parent.mkdir(exist_ok=True)
    path.write_text('{"format": "tun')
    with pytest.raises(ValueError, match=f"{path.name}.*truncated"):
        tune(mine)
    assert not pretend.timed
    assert path.read_text() == '{"format": "tun'


def test_kept_sizes_that_break_a_rule_give_way_to_the_defaults(pretend, mine):
    save_tuning(kernel_of(mine).source, mine.dtypes[0], pretend.card, {"best": {"ROWS": 64}})
    with pytest.warns(UserWarning, match=f"{tuning_path(pretend.card).name}.*too many threads"):
        assert mine.config["ROWS"] == 8


def test_what_cannot_be_tuned_is_refused(mine):
    with pytest.raises(ValueError, match="lists no values"):
        tune(ladder.rung("naive"))
    with pytest.raises(ValueError, match="tunes itself"):
        tune(ladder.rung("triton_blocked"))
    with pytest.raises(ValueError, match="fixed by configure"):
        tune(mine.configure(COLS=32))
    with pytest.raises(ValueError, match="at least 1"):
        search_space(mine).sample(0)


@pytest.mark.gpu
def test_a_real_search_drops_the_wrong_configurations(mine):
    tuning = tune(mine, shape=256, effort=BRIEF)
    # A candidate is also dropped if cuBLAS slows beside it, as when tests share the GPU.
    wrong = [each for each in tuning.candidates if each.dropped and "beside it" not in each.dropped]
    assert [each.config["ROWS"] for each in wrong] == [4, 4]
    assert mine.config.items() >= tuning.best.items()
    assert ladder.check(mine).passed
