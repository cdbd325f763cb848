"""Copies the blocks of a plan, with a counter in front of each."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from stmtprof.breakpoints import x86
from stmtprof.breakpoints.flow import Block, Graph
from stmtprof.breakpoints.listing import CALLS, Way
from stmtprof.breakpoints.patch import snippets
from stmtprof.breakpoints.patch.doors import Doors
from stmtprof.breakpoints.patch.emitter import Emitter, condition_of
from stmtprof.breakpoints.patch.snippets import CALL_FRAME, JUMP_FRAME, Snippets
from stmtprof.breakpoints.plan import Plan

_COPIED_WHOLE = (Way.FALL, Way.RETURN, Way.HALT, Way.SYSTEM_CALL)


class Copier:
    """Blocks keep the order of their addresses. The label of a block is the number of its counter."""

    def __init__(
        self,
        plan: Plan,
        doors: Doors,
        out: Emitter,
        snippets: Snippets,
        needing_flags: Collection[int],
        detours: Collection[int],
        stamps: Mapping[int, Sequence[tuple[int, int]]],
    ) -> None:
        """A block at one of `detours` passes through its original address, where a breakpoint can sit.

        `needing_flags` holds labels. `stamps` gives the address and number of each site to stamp, by label.
        """
        self._plan, self._doors, self._out, self._snippets = plan, doors, out, snippets
        self._needing_flags, self._detours, self._stamps = needing_flags, detours, stamps
        self._passing_flags: set[int] = set()  # the blocks of bodies whose indirect jumps must keep the flags
        self._homebound = _homebound(plan)
        self._cold: list[Callable[[], None]] = []  # written after all blocks

        self.door_labels: dict[int, int] = {}  # by address
        self.tables: dict[tuple[int, int], int] = {}  # the label of the table for each range
        self.landing_labels: dict[int, int] = {}  # by address
        self.call_labels: dict[int, int] = {}  # for the calls in place that go to a copy, by their end
        # Four numbers for each run of copied bytes: position, address, length, and where the planted code
        # before it starts if that leaves the stack alone.
        self.runs: list[int] = []
        # Two numbers for each piece of planted code: position, and the address that comes next.
        self.planted: list[int] = []

    def copy_all(self) -> None:
        pieces = []
        for graph in self._plan.graphs.values():
            for targets in {block.others for block in graph.blocks if block.way is Way.INDIRECT_JUMP}:
                for index in targets:
                    self.landing_labels.setdefault(graph.starts[index], self._out.new_label())
                if any(graph.first_counter + index in self._needing_flags for index in targets):
                    self._passing_flags.update(
                        range(graph.first_counter, graph.first_counter + len(graph.blocks))
                    )
            pieces += [(start, end, graph) for start, end in graph.body.ranges]
        for start, end, graph in sorted(pieces, key=lambda piece: piece[0]):
            text = self._plan.binary.read(start, end - start)
            previous = None
            for index, block in enumerate(graph.blocks):
                if start <= block.start < end:
                    self._begin(graph, index, block, previous)
                    self._copy(graph.first_counter + index, block, text, start)
                    self._end(graph, index, block, text[block.last - start : block.end - start], end)
                    previous = block
        self.planted += (len(self._out.code), 0)
        while self._cold:
            self._cold.pop()()

    def _begin(self, graph: Graph, index: int, block: Block, previous: Block | None) -> None:
        """The ways into a block, each of which ends up at its label."""
        out, label, start = self._out, graph.first_counter + index, block.start
        is_door, lands = start in self._doors.jumps, start in self.landing_labels
        if not is_door and not lands:
            out.place(label)
            return
        returns = previous is not None and previous.way in CALLS and previous.end == start
        checks = index == graph.entry or (
            returns and previous is not None and not self._returns_home(previous)
        )
        falls_in = previous is not None and previous.follower == index and not returns
        detour = start in self._detours

        if is_door and not detour:
            if falls_in and checks:
                self._plant(start).jump(label)
            out.place(self._door_label(start))
            if checks:
                self._check(start)
            falls_in = True
        if lands:
            if falls_in:
                self._plant(start).jump(label)
            out.place(self.landing_labels[start])
            if label in self._needing_flags:
                self._plant(0).add(self._snippets.recall_flags)
            self._plant(0).add(self._snippets.land)
        out.place(label)
        if detour:
            self._plant(start).add(self._snippets.jump_to_original, original=start)
            out.place(self._door_label(start))
            self._plant(start).add(self._snippets.check_carefully)

    def _door_label(self, address: int) -> int:
        self.door_labels[address] = self._out.new_label()
        return self.door_labels[address]

    def _check(self, address: int) -> None:
        out = self._out
        mismatch, back = out.new_label(), out.new_label()
        self._plant(address).add(self._snippets.check, mismatch=mismatch)
        out.place(back)

        def claim() -> None:
            out.place(mismatch)
            out.add(self._snippets.mismatch, back=back)

        self._cold.append(claim)

    def _count(self, counter: int, keep_flags: bool, address: int) -> None:
        snippet = self._snippets.count_keeping_flags if keep_flags else self._snippets.count
        self._plant(address).add(snippet, counter=8 * counter)

    def _copy(self, label: int, block: Block, text: bytes, base: int) -> None:
        out = self._out
        keep_flags = label in self._needing_flags
        lead = len(out.code)
        self._count(label, keep_flags, block.start)
        start, end = block.start, block.end if block.way in _COPIED_WHOLE else block.last
        stamps = self._stamps.get(label, ())
        if keep_flags or stamps:
            lead = -1
        for address, site in stamps:
            if address > start:
                self.runs += (len(out.code), start, address - start, len(out.code))
                out.code += text[start - base : address - base]
            self._plant(address).add(self._snippets.stamp, site=site)
            start = address
        self.runs += (len(out.code), start, end - start, len(out.code) if lead < 0 else lead)
        out.code += text[start - base : end - base]

    def _end(self, graph: Graph, index: int, block: Block, transfer: bytes, range_end: int) -> None:
        way, base = block.way, graph.first_counter
        if way is Way.BRANCH:
            self._plant(block.last).branch(condition_of(transfer), self._target_label(graph, block))
            if index in graph.edge_counters:
                keep_flags = block.follower is not None and base + block.follower in self._needing_flags
                self._count(base + graph.edge_counters[index], keep_flags, block.end)
        elif way is Way.JUMP:
            self._plant(block.last).jump(self._target_label(graph, block))
            return
        elif way in CALLS:
            self._call(base + index, block)
            return
        elif way is Way.INDIRECT_JUMP:
            self._indirect_jump(graph, base + index, block)
            return
        elif way is Way.RETURN:
            return
        elif way is Way.SYSTEM_CALL:
            self._plant(block.end).add(self._snippets.check_carefully)
        if block.end == range_end and block.follower is None:
            self._plant(block.end).add(self._snippets.jump_to_original, original=block.end)

    def _target_label(self, graph: Graph, block: Block) -> int:
        if block.taken is not None:
            return graph.first_counter + block.taken
        label = self._entry_label(block.target)
        if label is None:
            label = self._out.new_label()
            self._cold.append(partial(self._leave, label, block.target or 0))
        return label

    def _entry_label(self, address: int | None) -> int | None:
        """Past the check of the slab's owner, which the caller has made."""
        callee = self._plan.graphs.get(address or 0)
        return callee.first_counter + callee.entry if callee else None

    def _leave(self, label: int, address: int) -> None:
        self._out.place(label)
        self._out.add(self._snippets.jump_to_original, original=address)

    def _call(self, label: int, block: Block) -> None:
        out = self._plant(block.last)
        direct = block.way is Way.CALL
        callee = self._entry_label(block.target) if direct else None
        if block.target is None:
            out.add(self._snippets.begin_indirect_call)
            self._use_operand(snippets.load_target, block, CALL_FRAME)
            out.add(self._snippets.note_call, subject=label)
        if block.last in self._doors.calls:
            out.add(self._snippets.jump_to_original, original=block.last)
            if callee is not None:
                self.call_labels[block.end] = callee
            return
        back = self._doors.jumps[block.end] if block.end in self._doors.shifted else block.end
        out.add(self._snippets.push_return_address, original=back)
        if callee is not None:
            out.jump(callee)
        elif direct:
            out.add(self._snippets.jump_to_original, original=block.target or 0)
        else:
            self._use_operand(snippets.jump_to_target, block, 8)

    def _indirect_jump(self, graph: Graph, label: int, block: Block) -> None:
        out = self._plant(block.last)
        if block.target is not None:
            self._use_operand(snippets.jump_to_target, block, 0)
            return
        out.add(self._snippets.begin_indirect_jump)
        self._use_operand(snippets.load_target, block, JUMP_FRAME)
        out.add(self._snippets.keep_target)
        if label in self._passing_flags:
            out.add(self._snippets.keep_flags)
        ranges = sorted(graph.body.ranges, key=lambda each: not each[0] <= block.start < each[1])
        self._look_up(label, block, ranges)

    def _look_up(self, label: int, block: Block, ranges: list[tuple[int, int]]) -> None:
        """Tries the first range here, and the others out of the way. A target in none is a tail call."""
        out, (start, end), outside = self._out, ranges[0], self._out.new_label()
        table = self.tables.setdefault((start, end), out.new_label())
        out.add(self._snippets.look_up_target, original=start, size=end - start, outside=outside, table=table)

        def go_on() -> None:
            out.place(outside)
            out.add(self._snippets.recall_target)
            if len(ranges) > 1:
                self._look_up(label, block, ranges[1:])
                return
            out.add(self._snippets.note_jump, subject=label)
            out.add(self._snippets.land)
            self._use_operand(snippets.jump_to_target, block, 0)

        self._cold.append(go_on)

    def _use_operand(self, build: snippets.OperandUse, block: Block, pushed: int) -> None:
        transfer = x86.decode(self._plan.binary, block.last, block.end).decode()
        self._out.add(build(transfer, pushed), original=transfer.ip_rel_memory_address)

    def _plant(self, address: int) -> Emitter:
        self.planted += (len(self._out.code), address)
        return self._out

    def _returns_home(self, call: Block) -> bool:
        return call.way is Way.CALL and call.target in self._homebound


def _homebound(plan: Plan) -> set[int]:
    """The entries of the bodies that return with the slab of the thread and process that they return in.

    Each checks after its own calls. But one that jumps to foreign code, such as `fork`, is not there to.
    """
    homebound = set(plan.graphs)
    jumpers: dict[int | None, list[int]] = {}
    for entry, graph in plan.graphs.items():
        for block in graph.blocks:
            if block.way is Way.INDIRECT_JUMP:
                jumpers.setdefault(None, []).append(entry)
            elif block.taken is None and (block.way is Way.JUMP or block.way is Way.BRANCH):
                jumpers.setdefault(block.target if block.target in plan.graphs else None, []).append(entry)
    pending = jumpers.get(None, [])
    while pending:
        if (entry := pending.pop()) in homebound:
            homebound.remove(entry)
            pending += jumpers.get(entry, [])
    return homebound
