"""Remove or alter each synchronising statement of rungs 9 to 18, and check what is left.

python -m tests.sim.mutants [RUNG...]

It fails if a mutant passes without being listed as harmless, or a harmless one is caught.
"""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import ladder
from ladder._files import INCLUDE
from tests.sim.snippets import kept

# Headers with such statements, each under the first rung that uses it.
HEADERS = {
    15: ["tiles/wgmma_stage.cuh"],
    16: ["epilogue/store_by_tma.cuh"],
    17: ["ptx/cluster.cuh"],
}
HEADERS |= {18: ["split/operands.cuh"]}

_REMOVED = (
    r"__syncthreads|__syncwarp|cp_async_commit|cp_async_wait|mbarrier_\w+|fence_proxy_async|"
    r"wgmma_fence|wgmma_commit|wgmma_wait|tma_store_commit|tma_store_wait|cluster_sync|"
    r"shrink_registers_to|grow_registers_to"
)
EDITS = {
    "removed": (rf"\b(?:{_REMOVED})(?:<[^>]*>)?\(.*\);", "{}"),
    "one more pending": (r"(_wait<[^>]*)>", r"\1 + 1>"),
    "other parity": (r"(mbarrier_wait\(.*)\);", r"\1 ^ 1);"),
    "one arrival more": (r"(mbarrier_init\(.*)\);", r"\1 + 1);"),
    "one arrival fewer": (r"(mbarrier_init\(.*WARPS)\);", r"\1 - 1);"),
    "too many bytes": (r"(_expecting\(.*)\);", r"\1 + 16);"),
    "too few bytes": (r"(_expecting\(.*)\);", r"\1 - 8192);"),
    "more registers": (r"<232>", "<240>"),
    "one block's only": (r"cluster_sync\(\);", "__syncthreads();"),
    "own block only": (
        r"lane < CLUSTER\) mbarrier_arrive_in\(lane,",
        "lane < CLUSTER) mbarrier_arrive(",
    ),
    "no init fence": (r'"fence\.mbarrier_init[^"]*"', '""'),
    "no cluster wait": (r'"barrier\.cluster\.wait;"', '""'),
}

# By file, statement and edit.
HARMLESS = {
    ("1[456]", "fence_proxy_async", "removed"): "`check` warns of it, and today's GPUs do without",
    ("1[78]", "fence_proxy_async", "removed"): "cluster_sync's fence.mbarrier_init does the same",
    ("1", "grow_registers_to", "removed"): "ptxas then keeps the consumers to 168 registers",
    ("14", "nobody overwrites", "removed"): "the block is one warpgroup, whose wait covers it all",
    ("18", "<0>(crosses)", "removed"): "the loop's wait has covered their group",
    ("18", "<0>(crosses)", "one more pending"): "the loop's wait has covered their group",
}


@dataclass(frozen=True)
class Mutant:
    number: int
    file: str
    line: int
    edit: str

    @property
    def lines(self):
        rung = ladder.rung(self.number).path
        return (rung if self.file == rung.name else INCLUDE / self.file).read_text().split("\n")

    @property
    def statement(self):
        return self.lines[self.line - 1].split("//")[0].strip()

    def matches(self, key):
        files, statement, edit = key
        return (
            re.match(files, self.file)
            and statement in self.lines[self.line - 1]
            and edit == self.edit
        )

    def __str__(self):
        return f"{self.file}:{self.line}, {self.edit}: {self.statement}"

    def rung(self):
        """A changed header lies beside the rung's copy, where #include "..." looks first."""
        lines, original = self.lines, ladder.rung(self.number).path
        lines[self.line - 1] = re.sub(*EDITS[self.edit], lines[self.line - 1], count=1)
        name = self.file.rpartition("/")[2]
        text = re.sub(f'[<"]{self.file}[>"]', f'"{name}"', original.read_text())
        files = {original.name: text, name: "\n".join(lines)}
        if name == "operands.cuh":  # which the rung includes through another header
            other = (INCLUDE / "split/unscale.cuh").read_text().replace(self.file, name)
            files |= {original.name: text.replace("split/unscale", "unscale"), "unscale.cuh": other}
        return kept(files)


def mutants_of(number):
    for file in (ladder.rung(number).path.name, *HEADERS.get(number, [])):
        for line, text in enumerate(Mutant(number, file, 0, "").lines, 1):
            code = "" if "__device__" in text else text.split("//")[0]
            edits = (edit for edit, (pattern, _) in EDITS.items() if re.search(pattern, code))
            yield from (Mutant(number, file, line, edit) for edit in edits)


def is_judged_rightly(mutant):
    report = ladder.check(mutant.rung(), device="cpu")
    excuse = next((why for key, why in HARMLESS.items() if mutant.matches(key)), None)
    if report.passed:
        verdict = (
            f"harmless: {excuse}"
            if excuse
            else "SURVIVED" + " with a warning" * bool(report.warnings)
        )
    else:
        verdict = report.failures[0][1].symptom.split(" at ")[0]
    print(f"{mutant}\n    {verdict}", flush=True)
    return report.passed == bool(excuse)


if __name__ == "__main__":
    chosen = [each for number in sys.argv[1:] or range(9, 19) for each in mutants_of(int(number))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = list(pool.map(is_judged_rightly, chosen))
    print(f"{sum(verdicts)} of {len(verdicts)} mutants were caught, or are harmless")
    sys.exit(not all(verdicts))
