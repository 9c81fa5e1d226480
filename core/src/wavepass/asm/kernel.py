"""What a file says about launching a kernel, in its descriptor, its metadata and its name."""

import re
from collections.abc import Mapping
from itertools import takewhile

import attrs

from wavepass.targets import Target

Fields = dict[str, str]

_KEY = re.compile(r"""^( *)['"]?[\w.]+['"]? *:""", re.MULTILINE)
_FLOW_MARK = re.compile(r"""[][{},]|'[^']*'|\"[^"]*\"""")
_QUOTES = " \t\n'\""
_NUMBER = re.compile(r"0x[0-9a-fA-F]{1,9}|\d{1,10}")


@attrs.frozen(kw_only=True)
class Kernel:
    """Each field is None where the file does not say."""

    is_declared: bool = False
    """The file has a descriptor or metadata for the function."""
    vgprs: int | None = None
    """What the descriptor allocates, AGPRs included. LLVM pads that beyond the metadata's count to limit waves."""
    sgprs: int | None = None
    scratch_bytes: int | None = None
    workgroup_size: int | None = None
    """In threads."""
    workgroup_dims: tuple[int, ...] | None = None
    cluster_dims: tuple[int, ...] | None = None
    lds_bytes: int | None = None
    """What it declares. Triton declares none, and asks for its LDS at launch."""
    wave_size: int | None = None
    is_in_cu_mode: bool = False
    """On RDNA, each workgroup keeps to one of the two compute units of a workgroup processor."""
    descriptor: Mapping[str, int | None] = attrs.field(factory=dict, eq=False, repr=False)
    """The value of each of its `.amdhsa_*` directives, by the directive's whole name."""
    metadata: Mapping[str, str] = attrs.field(factory=dict, eq=False, repr=False)
    """The text of each key of its metadata, such as `.args`."""

    def runs_on(self, target: Target) -> Target:
        """The processor in the wave size and the mode that the kernel asks for."""
        target = target.with_wave_size(self.wave_size or target.wave_size)
        return target.in_cu_mode() if self.is_in_cu_mode else target


def describe_kernel(name: str, descriptor: Mapping[str, int | None] | None, metadata: Fields | None) -> Kernel:
    def numbers(key: str) -> tuple[int, ...]:
        words = _NUMBER.findall((metadata or {}).get(key, ""))
        return tuple(int(word, 16 if "x" in word else 10) for word in words)

    def number(key: str, directive: str) -> int | None:
        declared = (descriptor or {}).get(f".amdhsa_{directive}")
        return next(iter(numbers(key)), None) if declared is None else declared

    # TensileLite's kernel names carry their launch parameters.
    cluster = re.search(r"_CD(\d{1,4})_(\d{1,4})(?:_|$)", name)
    workgroup = re.search(r"_WG(\d{1,4})_(\d{1,4})_(\d{1,4})(?:_|$)", name)
    named_size = int(workgroup[1]) * int(workgroup[2]) * int(workgroup[3]) if workgroup else None
    return Kernel(
        is_declared=descriptor is not None or metadata is not None,
        vgprs=number(".vgpr_count", "next_free_vgpr"),
        sgprs=number(".sgpr_count", "next_free_sgpr"),
        scratch_bytes=number(".private_segment_fixed_size", "private_segment_fixed_size"),
        workgroup_size=next(iter(numbers(".max_flat_workgroup_size")), named_size),
        workgroup_dims=numbers(".reqd_workgroup_size") or None,
        cluster_dims=numbers(".cluster_dims") or ((int(cluster[1]), int(cluster[2]), 1) if cluster else None),
        lds_bytes=number(".group_segment_fixed_size", "group_segment_fixed_size"),
        wave_size=next(iter(numbers(".wavefront_size")), None),
        is_in_cu_mode=number(".workgroup_processor_mode", "workgroup_processor_mode") == 0,
        descriptor=descriptor or {},
        metadata=metadata or {},
    )


def read_metadata(yaml: str) -> dict[str, Fields]:
    """The keys of each entry of `amdhsa.kernels`, by kernel name. A value is its text, nested lines included.

    The core has no YAML library, and needs only a few numbers. `Module.metadata` has the text, for one that has.
    """
    text = re.sub(r"(?:^|(?<=\s))#.*", "", re.split(r"""amdhsa\.kernels['"]?\s*:""", yaml + "amdhsa.kernels:")[1])
    if text.lstrip().startswith("["):
        entries = _flow_items(text)
    else:
        lines = [line for line in text.split("\n") if line.strip()]
        column = lines[0].find("-") if lines else 0
        own = takewhile(lambda line: line[:column].strip() == "" and re.match(r"\s|-(\s|$)", line[column:]), lines)
        parts = re.split(rf"^\s{{{max(column, 0)}}}-(?=\s)", "\n".join(own), flags=re.MULTILINE)[1:]
        entries = [" " * (column + 1) + part for part in parts]
    kernels = [_fields(entry) for entry in entries]
    return {fields.get(".symbol", fields.get(".name", "")).removesuffix(".kd"): fields for fields in kernels}


def _fields(entry: str) -> Fields:
    if entry.lstrip().startswith("{"):
        items = _flow_items(entry)
    else:
        column = min((len(key[1]) for key in _KEY.finditer(entry)), default=0)
        items = re.split(rf"^ {{{column}}}(?=[^\s-])", entry, flags=re.MULTILINE)[1:]
    pairs = (item.partition(":") for item in items)
    return {key.strip(_QUOTES): " ".join(value.split("\n")).strip(_QUOTES) for key, _, value in pairs}


def _flow_items(text: str) -> list[str]:
    """What the commas separate in the brackets or braces that `text` starts with."""
    items, depth, start = [], 0, 0
    for mark in _FLOW_MARK.finditer(text):
        if depth == 1 and mark[0] in ",]}":
            items.append(text[start : mark.start()])
        depth += (mark[0] in "[{") - (mark[0] in "]}")
        if depth == 0:
            break
        if depth == 1 and mark[0] in ",[{":
            start = mark.end()
    return [item for item in items if item.strip()]
