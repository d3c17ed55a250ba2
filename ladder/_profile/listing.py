"""Machine instructions: reading nvdisasm's listing, and finding the loop that does the work."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

MMA = ("HMMA", "HGMMA", "QGMMA")  # mma.sync; wgmma in 16 bits or tf32; wgmma in FP8

_SECTION = re.compile(r"^\.text\.(\S+):$", re.M)
_LABEL = re.compile(r"(\.L_\w+):")
_LOCATION = re.compile(r'\s*//## File "(?:[^"]*/)?([^"/]*)", line (\d+)')
_INSTRUCTION = re.compile(r"\s*/\*([0-9a-f]{4,})\*/\s+((?:@\S+\s+)?([A-Z][\w.]*).*?)\s*;")
_LABEL_OPERAND = re.compile(r"`\((\.L_\w+)\)")
_JUMP = re.compile(r"\bBRA\b.*0x([0-9a-f]+)$")
_ALWAYS_LEAVES = re.compile(r"EXIT|RET\b.*|BRA 0x[0-9a-f]+")


@dataclass(frozen=True)
class Instruction:
    address: int
    opcode: str  # such as LDG.E.128.CONSTANT
    text: str  # with its predicate and operands
    line: int | None  # in the rung's own file
    site: tuple[tuple[str, int], ...] = ()  # its file and line, then each that it was inlined into

    def is_a(self, pattern: str) -> bool:
        """Whether it has this name and at least these modifiers: LDG.E.128 is an "LDG.128"."""
        name, *modifiers = self.opcode.split(".")
        wanted_name, *wanted = pattern.split(".")
        return name == wanted_name and set(wanted) <= set(modifiers)


@dataclass(frozen=True, repr=False)
class Listing:
    """Instructions, in the order of their addresses."""

    instructions: tuple[Instruction, ...]

    def __iter__(self) -> Iterator[Instruction]:
        return iter(self.instructions)

    def __len__(self) -> int:
        return len(self.instructions)

    def __getitem__(self, part: slice) -> "Listing":
        return Listing(self.instructions[part])

    def __repr__(self) -> str:
        width = max((len(each.text) for each in self), default=0)
        return "\n".join(
            f"{each.address:04x}  {each.text:{width}}  // line {each.line or '?'}" for each in self
        )

    def only(self, *patterns: str) -> "Listing":
        return Listing(tuple(each for each in self if any(map(each.is_a, patterns))))

    def count(self, *patterns: str) -> int:
        return len(self.only(*patterns))

    def mix(self) -> dict[str, int]:
        """How often each opcode appears, the commonest first."""
        return dict(Counter(each.opcode for each in self).most_common())

    def maths(self) -> tuple[int, int]:
        """How many tensor-core instructions it has, and how many FMAs."""
        return self.count(*MMA), self.count("FFMA", "FFMA2")


def parse(disassembly: str, file_name: str) -> dict[str, Listing]:
    """Each function in the output of `nvdisasm --print-line-info-inline`, by its mangled name."""
    _, *parts = _SECTION.split(disassembly)
    return {
        name: _parse_function(body, file_name)
        for name, body in zip(parts[::2], parts[1::2], strict=True)
    }


def _parse_function(body: str, file_name: str) -> Listing:
    found = []
    labels: dict[str, str] = {}
    site: tuple[tuple[str, int], ...] = ()
    line, new_site, new_labels = None, [], []
    for row in body.splitlines():
        if label := _LABEL.match(row):
            new_labels.append(label[1])
        elif location := _LOCATION.match(row):
            new_site.append((location[1], int(location[2])))
        elif instruction := _INSTRUCTION.match(row):
            address = int(instruction[1], 16)
            site = tuple(new_site) or site  # inlined calls are listed inside out
            line = next((number for file, number in new_site if file == file_name), line)
            labels |= dict.fromkeys(new_labels, f"{address:#x}")
            found.append((address, instruction[3], " ".join(instruction[2].split()), line, site))
            new_site, new_labels = [], []

    def with_addresses(text: str) -> str:
        return _LABEL_OPERAND.sub(lambda label: labels.get(label[1], label[0]), text)

    return Listing(
        tuple(Instruction(a, op, with_addresses(text), n, at) for a, op, text, n, at in found)
    )


def loops(listing: Listing) -> list[set[int]]:
    """The addresses in each loop.

    A backward jump alone does not make one: ptxas moves a barrier's wait to the end of a kernel
    and jumps back from there. It does if every way to the jump leads through its target.
    """
    comes_from: dict[int, list[int]] = defaultdict(list)
    for this, following in zip(listing, listing[1:], strict=False):
        if not _ALWAYS_LEAVES.fullmatch(this.text):
            comes_from[following.address].append(this.address)
    backward = []
    for this in listing:
        if jump := _JUMP.search(this.text):
            target = int(jump[1], 16)
            comes_from[target].append(this.address)
            if target <= this.address:
                backward.append((this.address, target))

    bodies: dict[int, set[int]] = defaultdict(set)
    for tail, head in backward:
        body, pending = {head}, [tail]
        while pending:
            if (address := pending.pop()) not in body:
                body.add(address)
                pending += comes_from[address]
        if head == 0 or 0 not in body:
            bodies[head] |= body
    return list(bodies.values())


def main_loop(listing: Listing) -> Listing:
    """The loop with the most maths of its own, outside its inner loops. Empty if none has any."""

    def part(addresses: set[int]) -> Listing:
        return Listing(tuple(each for each in listing if each.address in addresses))

    def own_maths(loop: set[int]) -> tuple[int, int]:
        return part(loop.difference(*(inner for inner in nests if inner < loop))).maths()

    def rank(loop: set[int]) -> tuple[int, int, int]:
        mmas, fmas = own_maths(loop)
        return mmas, 0 if mmas else fmas, -len(loop)  # beside MMAs, FMAs only scale the output

    nests = loops(listing)
    return part(max((loop for loop in nests if any(own_maths(loop))), key=rank, default=set()))
