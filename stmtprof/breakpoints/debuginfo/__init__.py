"""From a binary's debug info and its sources to an Outline.

opening              gives a container: elf_file or pe_file
locate               finds the DWARF sections
dwarf/               decodes them
reader, catalogue    turn units into Findings, with names, demangle, producers and free_pascal
line_table, bodies   settle what code there is, where units contradict each other
functions, scopes    give each function of the source, and each copy of it, one number
attribution          decides whose each row is
statements           makes statements of lines, after concurrent has mended gfortran's
sources, texts       find the sources and ask the scanners: fortran, c_source, pascal_source
assembly             puts the Outline together, with its cautions
"""

from collections.abc import Sequence

from stmtprof.breakpoints.binary import Binary
from stmtprof.breakpoints.debuginfo import locate
from stmtprof.breakpoints.debuginfo.errors import DamagedFileError, NoDebugInfoError
from stmtprof.breakpoints.debuginfo.opening import container_of
from stmtprof.breakpoints.debuginfo.sources import Sources
from stmtprof.breakpoints.outline import Outline
from stmtprof.garbage import without_collection

__all__ = ["DamagedFileError", "NoDebugInfoError", "has_lines", "read_outline"]


def has_lines(binary: Binary) -> bool:
    """Whether the binary or its separate debug file has a line table. The table is not read."""
    return locate.dwarf_holder(container_of(binary.path, binary.content)) is not None


def read_outline(binary: Binary, source_map: Sequence[tuple[str, str]] = ()) -> Outline:
    """`source_map` holds pairs of a directory in the debug info and the one where its files are now."""
    # Not at the top, since a run that finds its outline in the cache needs none of these.
    from stmtprof.breakpoints.debuginfo.assembly import assemble
    from stmtprof.breakpoints.debuginfo.dwarf.units import DebugInfo
    from stmtprof.breakpoints.debuginfo.reader import Reader

    holder = locate.dwarf_holder(container_of(binary.path, binary.content))
    if holder is None:
        raise NoDebugInfoError(binary.path, binary.pdb)
    info = DebugInfo(locate.dwarf_sections(holder), locate.supplement(holder))
    sources = Sources(binary.path, source_map)
    reader = Reader(binary, sources, locate.SplitFiles(binary.path).candidates)
    with without_collection():
        outline = assemble(reader.read(info), binary, sources)
    if outline is not None:
        return outline
    if reader.findings.unreadable:
        raise DamagedFileError(holder.path, "its debug info cannot be read")
    raise NoDebugInfoError(binary.path, binary.pdb)
