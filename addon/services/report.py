"""What a command found, as plain data that stays valid through undo and file loads."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...core.metrics.angular_steps import Comparison, compare_methods
from ...core.model.errors import SlerpBakeError
from ...core.model.results import Finding, FindingKind, Skipped, SkipReason
from ...core.model.settings import Settings
from ...core.model.track import Track
from ...core.model.units import to_degrees, to_frames
from ..blender.fcurves import CurveSet
from ..scene.track_reader import NO_KEYS

_TOO_LONG = Skipped(SkipReason.TOO_LONG, "it spans too many frames to measure")


class EntryKey(NamedTuple):
    """Identifies an entry by name, across reports."""

    owner: str
    action: str
    slot: int
    bone: str


@dataclass(frozen=True)
class KeyReduction:
    """Keyframe points before and after a fit, and its largest error as a binary angle."""

    before: int = 0
    after: int = 0
    max_error: int = 0

    def __add__(self, other: "KeyReduction") -> "KeyReduction":
        max_error = max(self.max_error, other.max_error)
        return KeyReduction(self.before + other.before, self.after + other.after, max_error)

    def describe(self) -> str:
        return (
            f"{format_count(self.before, 'key')} before, {self.after:,} after, "
            f"largest error {to_degrees(self.max_error):.3f}°"
        )


@dataclass(frozen=True, eq=False)
class Entry:
    """One bone in one clip."""

    owner: str
    action: str
    slot: int
    bone: str  # empty for the object's own rotation
    settings: Settings
    track: Track | None  # what the plots compare: an unedited bake's source, or else `playing`
    playing: Track | None  # the keys that played when the report was made
    influences: tuple[str, ...]  # what else rotates the bone
    is_baked: bool
    is_edited: bool  # the keys that play are an edited bake
    skipped: Skipped | None
    note: str | None  # why a flip stays, or why slerp was not used
    findings: tuple[Finding, ...]  # still present
    fixed_findings: tuple[Finding, ...]

    @property
    def label(self) -> str:
        return self.bone or self.owner

    @property
    def key(self) -> EntryKey:
        return EntryKey(self.owner, self.action, self.slot, self.bone)

    @property
    def frame_count(self) -> float:
        """Roughly how many frames there are to measure."""
        if self.track is None:
            return 0
        frames = self.track.keyed_channels[0].co[0::2]
        return float(frames[-1] - frames[0])

    @property
    def needs_attention(self) -> bool:
        return self.skipped is not None and self.skipped.needs_attention

    def describe_finding(self, finding: Finding) -> str:
        angle = f"{to_degrees(finding.evaluated_angle):.0f}°"
        if finding.is_fault:
            angle += f" instead of {to_degrees(finding.shortest_angle):.0f}°"
        location = f'"{self.label}" in "{self.action}", frames {finding.format_span()}'
        return (
            f"{location}: {finding.kind}, {angle}{f', from {finding.cause}' * bool(finding.cause)}"
        )


class ReportedFinding(NamedTuple):
    """A finding as the API gives it, in frames and degrees."""

    object: str
    action: str
    bone: str | None  # None for the object's own rotation
    kind: FindingKind
    start: float
    end: float
    degrees: float
    shortest_degrees: float
    is_fixed: bool
    cause: str | None  # of a pop
    repair_frames: tuple[int, int] | None  # of a jump that returns


@dataclass(frozen=True, eq=False)
class Report:
    entries: tuple[Entry, ...] = ()
    warnings: tuple[str, ...] = ()
    reduction: KeyReduction | None = None  # of a sparse bake

    @property
    def findings(self) -> list[ReportedFinding]:
        """Those that are present, and those that the command fixed."""
        return [
            ReportedFinding(
                entry.owner,
                entry.action,
                entry.bone or None,
                finding.kind,
                start=round(to_frames(finding.start), 4),
                end=round(to_frames(finding.end), 4),
                degrees=round(to_degrees(finding.evaluated_angle), 2),
                shortest_degrees=round(to_degrees(finding.shortest_angle), 2),
                is_fixed=is_fixed,
                cause=finding.cause or None,
                repair_frames=finding.repair_range,
            )
            for entry in self.entries
            for is_fixed, findings in ((False, entry.findings), (True, entry.fixed_findings))
            for finding in findings
        ]

    @property
    def flip_count(self) -> int:
        """How many flips, wraps and blend flips are left."""
        return sum(finding.is_fault for entry in self.entries for finding in entry.findings)

    @property
    def pop_count(self) -> int:
        return sum(f.kind == FindingKind.POP for entry in self.entries for f in entry.findings)

    @property
    def needs_attention(self) -> bool:
        """Whether some warning is more than a note that a bone was baked as keyed."""
        return bool(self.warnings) or any(
            entry.needs_attention or (entry.note and any(f.is_fault for f in entry.findings))
            for entry in self.entries
        )

    def format_summary(self) -> str:
        """Return one line, such as "2 flips in 31 bones". Every fault counts as a flip."""
        noun = "bone" if any(entry.bone for entry in self.entries) else "object"
        bones = format_count(len({(entry.owner, entry.bone) for entry in self.entries}), noun)
        fixed_count = sum(len(entry.fixed_findings) for entry in self.entries)
        if self.flip_count:
            return (
                f"{format_count(self.flip_count, 'flip')} {'left ' * bool(fixed_count)}in {bones}"
            )
        if fixed_count:
            return f"{format_count(fixed_count, 'flip')} fixed in {bones}"
        return f"No flips in {bones}"

    def format_other_counts(self) -> list[str]:
        """Return counts of what else is listed, such as "1 spin"."""
        kinds = Counter(f.kind for entry in self.entries for f in entry.findings if not f.is_fault)
        counts = [format_count(kinds[kind], kind) for kind in FindingKind if kinds[kind]]
        skipped_count = sum(entry.needs_attention for entry in self.entries)
        counts += [f"{skipped_count} skipped"] * bool(skipped_count)
        return [*counts, self.reduction.describe()] if self.reduction else counts

    def list_warnings(self) -> list[str]:
        """Return one line for each cause of skipped or constrained bones, and other warnings."""
        skipped: dict[object, list[Entry]] = defaultdict(list)
        noted: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.entries:
            if entry.skipped and entry.needs_attention:
                # These messages name a frame and a value, so they differ for every bone.
                is_specific = entry.skipped.reason is SkipReason.INVALID_KEY
                skipped[entry.skipped.reason if is_specific else entry.skipped].append(entry)
            elif entry.note:
                noted[entry.note].append(entry)
        notes = (f"{_name_entries(entries)}: {note}" for note, entries in noted.items())
        return [*map(_describe_skip, skipped.values()), *notes, *self.warnings]

    def require_result(self) -> None:
        """Raise, with the most useful reason, if every entry was skipped."""
        if self.entries and all(entry.skipped for entry in self.entries):
            worst = max(self.entries, key=lambda e: (e.needs_attention, e.skipped != NO_KEYS))
            raise SlerpBakeError(_describe_skip([worst]))


def measure_entries(entries: Sequence[Entry]) -> list[Comparison | Skipped]:
    """Return each entry's step metrics. They cost more than a bake, so reports omit them."""
    results: list[Comparison | Skipped] = [entry.skipped or NO_KEYS for entry in entries]
    tracks_by_settings: dict[Settings, dict[int, Track]] = defaultdict(dict)
    for index, entry in enumerate(entries):
        if entry.track:
            tracks_by_settings[entry.settings][index] = entry.track
    for settings, tracks in tracks_by_settings.items():
        try:
            comparisons = compare_methods(list(tracks.values()), settings)
        except SlerpBakeError:
            comparisons = [_TOO_LONG] * len(tracks)
        for index, comparison in zip(tracks, comparisons):
            results[index] = comparison
    return results


def count_keys(curves: CurveSet) -> int:
    return sum(curve.channel.key_count for curve in curves if curve and curve.channel)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_others(count: int) -> str:
    """Return what follows the name of the first of `count` items."""
    return f" and {count - 1:,} more" if count > 1 else ""


def _describe_skip(entries: Sequence[Entry]) -> str:
    assert entries[0].skipped is not None
    return f"Skipped {_name_entries(entries)}: {entries[0].skipped.message}"


def _name_entries(entries: Sequence[Entry]) -> str:
    return f'"{entries[0].label}" in "{entries[0].action}"{format_others(len(entries))}'
