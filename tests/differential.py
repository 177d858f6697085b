"""Generates scripts for programs/differential/interpreter.c from a seed, with at most one bug each."""

import random
import signal
from dataclasses import dataclass, field

type Instruction = tuple[str, int, int, int]

BUGS = (
    "read-after-free",
    "compare-after-free",
    "follow-after-free",
    "write-after-free",
    "double-free",
    "invalid-free",
    "overflow",
    "freed-source-in-system-call",
    "freed-destination-in-system-call",
)
SLOTS_PER_THREAD = 16
HANDLED_SIGNALS = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGBUS)
WORD_BYTES = 8


@dataclass
class Context:
    """The blocks that one thread or process may use."""

    first_slot: int
    sizes: dict[int, int] = field(default_factory=dict)  # of the live blocks, by slot

    def list_free_slots(self) -> list[int]:
        # The last two are reserved for a bug.
        slots = range(self.first_slot, self.first_slot + SLOTS_PER_THREAD - 2)
        return [slot for slot in slots if slot not in self.sizes]


class ScriptGenerator:
    def __init__(self, seed: int, bug: str | None) -> None:
        self.random = random.Random(f"{seed} {bug}")
        self.pending_bug = bug
        self.steps_until_bug = self.random.randrange(120)

    def choose_size(self, minimum: int = 1) -> int:
        exponent = self.random.choices([5, 7, 10, 13, 16, 18, 22], [20, 30, 20, 12, 8, 6, 1])[0]
        if self.random.random() < 0.2:
            return max(minimum, (1 << self.random.randint(3, exponent)) + self.random.choice([-8, -1, 0, 1]))
        return self.random.randint(minimum, max(minimum, 1 << exponent))

    def generate_allocation(self, slot: int, size: int) -> Instruction:
        return ("allocate", slot, size, self.random.randrange(6) + 6 * self.random.choice([0, 1, 2, 4, 8, 9]))

    def choose_range(self, size: int) -> tuple[int, int]:
        offset = self.random.randrange(self.random.choice([min(size, 64), size]))
        return offset, self.random.randint(1, min(size - offset, 256))

    def generate_heap_step(self, context: Context) -> list[Instruction]:
        free_slots = context.list_free_slots()
        if len(context.sizes) < 2 or (free_slots and self.random.random() < 0.3):
            slot = self.random.choice(free_slots)
            context.sizes[slot] = self.choose_size()
            return [self.generate_allocation(slot, context.sizes[slot])]
        slot, other_slot = self.random.sample(sorted(context.sizes), 2)
        match self.random.choice(["free", "free", "resize", "read", "write", "transfer", "link"]):
            case "free":
                del context.sizes[slot]
                return [("free", slot, 0, 0)]
            case "resize":
                context.sizes[slot] = self.choose_size()
                return [("resize", slot, context.sizes[slot], 0)]
            case "transfer":
                return [("transfer", slot, other_slot, self.random.randrange(16))]
            case "link" if context.sizes[slot] >= WORD_BYTES:
                uses = [(name, slot, 0, other_slot) for name in ("link", "compare", "follow")]
                return [*uses, ("write", slot, 0, WORD_BYTES)]
            case name:
                return [
                    ("write" if name == "write" else "read", slot, *self.choose_range(context.sizes[slot]))
                ]

    def generate_bug(self, context: Context, bug: str) -> list[Instruction]:
        slot = context.first_slot + SLOTS_PER_THREAD - 1
        other_slot = slot - 1
        size = self.choose_size(minimum=32)
        other_size = self.choose_size()
        setup = [self.generate_allocation(slot, size), self.generate_allocation(other_slot, other_size)]
        link_offset = self.random.randrange(min(size, 256) // WORD_BYTES) * WORD_BYTES
        if bug in ("compare-after-free", "follow-after-free"):
            setup.append(("link", slot, link_offset, other_slot))
        free = ("free", slot, 0, 0)
        transfer_method = self.random.randrange(16)
        errors: dict[str, list[Instruction]] = {
            "read-after-free": [free, ("read", slot, *self.choose_range(size))],
            "compare-after-free": [free, ("compare", slot, link_offset, other_slot)],
            "follow-after-free": [free, ("follow", slot, link_offset, other_slot)],
            "write-after-free": [free, ("write", slot, *self.choose_range(size))],
            "double-free": [free, free],
            "invalid-free": [("free", slot, self.random.choice([1, 8, 16]), 0)],
            "overflow": [("write", slot, size, self.random.choice([1, 8, 24, 64])), free],
            "freed-source-in-system-call": [free, ("transfer", slot, other_slot, transfer_method)],
            "freed-destination-in-system-call": [free, ("transfer", other_slot, slot, transfer_method)],
        }
        return [*setup, *errors[bug], ("read", other_slot, 0, other_size), ("free", other_slot, 0, 0)]

    def generate_block(self, context: Context, step_count: int, nested: tuple[str, ...]) -> list[Instruction]:
        """`nested` lists the instructions with a body that the block may contain."""
        instructions: list[Instruction] = []
        for _ in range(step_count):
            self.steps_until_bug -= 1
            if self.pending_bug and self.steps_until_bug < 0:
                instructions += self.generate_bug(context, self.pending_bug)
                self.pending_bug = None
            elif nested and self.random.random() < 0.12:
                instructions += self.generate_nested_step(context, self.random.choice(nested))
            else:
                instructions += self.generate_heap_step(context)
        return instructions

    def generate_nested_step(self, context: Context, name: str) -> list[Instruction]:
        if name == "signal":
            body = self.generate_block(context, self.random.randint(0, 4), ())
            how = self.random.choice([signal.SIG_BLOCK, signal.SIG_UNBLOCK])
            return [
                ("mask", how, self.random.choice([signal.SIGSEGV, signal.SIGHUP, *HANDLED_SIGNALS]), 0),
                ("signal", len(body), self.random.choice(HANDLED_SIGNALS), self.random.randrange(3)),
                *body,
            ]
        if name == "fork":
            child_context = Context(context.first_slot, dict(context.sizes))
            body = self.generate_block(child_context, self.random.randint(1, 15), ("signal",))
            return [("fork", len(body), self.random.randrange(60), self.random.randrange(2)), *body]
        return self.generate_threads(context)

    def generate_threads(self, context: Context) -> list[Instruction]:
        """The main thread works and forks while the threads run, and then frees their remaining blocks."""
        instructions: list[Instruction] = []
        thread_contexts = [Context(SLOTS_PER_THREAD * (i + 1)) for i in range(self.random.randint(1, 4))]
        for thread_context in thread_contexts:
            body = self.generate_block(thread_context, self.random.randint(5, 25), ("signal",))
            instructions += [("thread", len(body), 0, 0), *body]
        instructions += [*self.generate_block(context, 10, ("signal", "fork", "fork")), ("join", 0, 0, 0)]
        for thread_context in thread_contexts:
            for slot, size in thread_context.sizes.items():
                instructions += [("read", slot, 0, size), ("free", slot, 0, 0)]
        return instructions


def generate_script(seed: int, bug: str | None = None) -> str:
    generator = ScriptGenerator(seed, bug)
    context = Context(0)
    instructions: list[Instruction] = []
    for _ in range(6):
        instructions += [
            *generator.generate_block(context, 21, ("signal", "fork", "thread")),
            ("print", 0, 0, 0),
        ]
    instructions.append(("exit", generator.random.randrange(3), 0, 0))
    return "".join(f"{name} {a:d} {b:d} {c:d}\n" for name, a, b, c in instructions)
