"""Reading a whole column of numbers, with one decimal mark."""

import decimal
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foresail.data.reading.sheet import AmbiguityError, Sheet, as_text, plain, require_cells, sample, shown
from foresail.messages import Message

# The patterns are for lower-case text, and both Python and Arrow can run them.
_MISSING = (
    r"[-–—―−.…?*_/: ]*|x|n[./]?[ade]\.?|-?nan|nat|null|\(null\)|none|nil|<na>|\\n|missing|k\.a\.|: [a-z]{1,3}"
    r"|결측|없음|欠測|#n/a.*|#nv|#(?:value|div/0|ref|num|null)!"
)
_CURRENCY = r"[$€£¥₩\\]|us\$|usd|eur|krw|jpy|gbp"
_NUMBER = (
    rf"^(?:'|=\")?(?P<open>\()?(?P<lead>[-+−–]?) ?(?P<currency>{_CURRENCY})? ?(?P<sign>[-+−–(]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’ ]*[0-9])?\.?)(?:e(?P<power>[-+]?[0-9]{1,3}))? ?"
    r"(?P<unit>(?:[%‰$€£¥₩°a-zµ가-힣円万千億][a-z가-힣円/]{0,5})?) ?(?P<close>[-)]?)\"?$"
)
_SCALES = {"k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9, "천": 3, "만": 4, "백만": 6, "억": 8, "조": 12}
_SCALES |= {"千": 3, "万": 4, "億": 8}
_UNIT_OR_SCALE = r"-?[0-9.,]+ [mK]"  # Metres or millions, kelvins or thousands.
# What statistical offices put after a figure that is provisional, estimated, revised or follows a break.
_FOOTNOTE = r"([0-9])(?: [bcdefnprsuz]{1,3}| ?[(\[]?[a-z]{1,2}[)\]]| ?[*†]+)$"
_NINES = re.compile(r"-9{2,}(\.9+)?|9{3,}(\.9+)?")
_LONGEST = 60
_NEUTRAL_UNITS = ("", "$", "€", "£", "¥", "₩", "원", "円")
# Digits by their decimal mark, in groups of three (or India's two) if grouped.
_WRITTEN_WITH = {
    mark: rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}'’ ][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})"
    rf"(?:[{mark}][0-9]*)?"
    for mark, group in {".": ",", ",": "."}.items()
}
FLAGS = dict.fromkeys(("true", "t", "yes", "y", "wahr", "예"), 1.0)
FLAGS |= dict.fromkeys(("false", "f", "no", "n", "falsch", "아니오", "아니요"), 0.0)


def is_missing(text: str) -> bool:
    return re.fullmatch(_MISSING, plain(text)) is not None


def is_number(text: str) -> bool:
    figure = re.sub(_FOOTNOTE, r"\1", plain(text[:_LONGEST])).removeprefix("<")
    parts = re.match(_NUMBER, figure) if len(text) < _LONGEST else None
    return parts is not None and any(re.fullmatch(each, parts["digits"]) for each in _WRITTEN_WITH.values())


def holds_numbers(column: pd.Series) -> bool:
    """Whether most of what `column` holds is numbers. Codes such as 069500 are not."""
    if column.dtype.kind in "iuf":
        return bool(column.notna().any())
    cells = [cell for cell in sample(column) if not is_missing(cell)]
    if all(re.fullmatch(r"0[0-9]{5,}", cell) for cell in cells):
        return False
    return 2 * sum(map(is_number, cells)) >= len(cells)


def holds_flags(column: pd.Series) -> bool:
    cells = [cell for cell in sample(column) if not is_missing(cell)]
    return bool(cells) and all(cell.lower() in FLAGS for cell in cells)


def read_numbers(sheet: Sheet, name: str, mark: str | None, notes: list[Message] | None = None) -> np.ndarray:
    """A column as float64, with NaN for missing values and 1 and 0 for yes and no.

    A percentage keeps its figure (5% is 5). `mark` is the decimal mark, or None to work it out. What the
    user should know of the reading is added to `notes`.
    """
    notes = [] if notes is None else notes
    column = sheet.cells[name]
    if column.dtype.kind in "iufb":
        values = column.to_numpy(float, na_value=np.nan)
    elif column.dtype == object:
        typed = np.array([isinstance(cell, int | float | np.number | decimal.Decimal) for cell in column])
        values = np.empty(len(column))
        values[typed] = column[typed].to_numpy(float)
        if not typed.all():
            values[~typed] = _from_text(sheet, as_text(column[~typed]), mark, values[typed], notes)
    elif isinstance(column.dtype, pd.StringDtype) and (quick := _from_plain_text(column, mark)) is not None:
        values = quick
    else:
        values = _from_text(sheet, as_text(column), mark, np.empty(0), notes)
    _require(sheet, column, ~np.isinf(values))
    return values


def _require(sheet: Sheet, column: pd.Series, good: np.ndarray, problem: str = "is not a number") -> None:
    more = f" ({others:,} more like it)" if (others := int((~good).sum()) - 1) else ""
    require_cells(
        sheet,
        column,
        good,
        f"{{cell}} {problem}{more}. Correct it, leave the cell empty, or list it under missing (--missing).",
    )


def _from_text(
    sheet: Sheet, text: pd.Series, mark: str | None, typed: np.ndarray, notes: list[Message]
) -> np.ndarray:
    """`typed` are the cells of the same column that a workbook holds as numbers."""
    if (values := _from_plain_text(text, mark)) is not None:
        return values
    codes, distinct = pd.factorize(text)
    cells = pd.Series(distinct).str.lower()
    if not cells.str.isascii().all():
        cells = cells.str.normalize("NFKC")
    missing = cells.str.fullmatch(_MISSING).to_numpy()
    flags = cells.isin(FLAGS).to_numpy()
    if flags.any() and (missing | flags | cells.isin(["0", "1"]).to_numpy()).all():
        return cells.map(FLAGS | {"0": 0.0, "1": 1.0}).to_numpy(float)[codes]

    def note(chosen: np.ndarray, key: str) -> None:
        if (rows := chosen[codes]).any():
            where, cell = sheet.where(text.index[rows.argmax()]), shown(text.iloc[rows.argmax()])
            notes.append(Message(key, count=rows.sum(), column=text.name, where=where, cell=cell))

    alone, footnoted, below = (
        not len(typed),
        _footnoted(cells, missing, typed),
        cells.str.startswith("<").to_numpy(),
    )
    cells = cells.mask(
        footnoted, cells[footnoted].str.replace(_FOOTNOTE, r"\1", regex=True)
    ).str.removeprefix("<")
    found = pc.extract_regex(pa.array(cells), _NUMBER)
    parts = {field.name: pc.struct_field(found, field.name).to_pandas().fillna("") for field in found.type}
    digits, unit = parts["digits"], parts["unit"]
    bracketed = ((parts["open"] + parts["sign"]).str.contains("(", regex=False)).to_numpy()
    signs = parts["lead"] + parts["sign"] + parts["open"] + parts["close"].str.replace(")", "")
    fits = {each: digits.str.fullmatch(pattern).to_numpy() for each, pattern in _WRITTEN_WITH.items()}
    good = (digits != "").to_numpy() & (fits["."] | fits[","]) & (signs.str.len() <= 1).to_numpy()
    good &= bracketed == (parts["close"] == ")").to_numpy()
    _require(sheet, text, (good | missing)[codes])
    # A unit such as MW or % is harmless only when every number but 0 has the same one.
    units = unit.mask(unit.isin([*_SCALES, *_NEUTRAL_UNITS]), "")
    sized = good & digits.str.contains("[1-9]").to_numpy()
    usual = units[sized].mode()[0] if alone and sized.any() else ""
    _require(
        sheet, text, (~sized | (units == usual).to_numpy())[codes], "is not in the unit of the other numbers"
    )

    if alone and sized.any() and pd.Series(distinct)[sized].str.fullmatch(_UNIT_OR_SCALE).all():
        _require(sheet, text, ~sized[codes], "ends in a letter that could be a unit or a multiplier")

    mark = mark or _decide_mark(sheet, text, codes, digits, {each: fits[each] & good for each in fits})
    problem = f"does not have the column's decimal mark, '{mark}'"
    _require(sheet, text, (fits[mark] | missing)[codes], problem)
    bare = digits.str.replace(rf"[^0-9{mark}]", "", regex=True).str.replace(",", ".")
    power = parts["power"].replace("", "0").astype(int) + unit.map(_SCALES).fillna(0).astype(int)
    spelled = (bare + "e" + power.astype("str")).mask(missing)
    values = pc.cast(pa.array(spelled), pa.float64()).to_numpy(zero_copy_only=False)
    values = np.where(signs.isin(["", "+"]), values, -values)
    # A limit of reporting lies under every figure that is reported.
    exact = np.append(values[~below], typed)
    is_limit = (values > 0) & (values <= exact[exact > 0].min(initial=np.inf))
    _require(sheet, text, (is_limit | ~below)[codes], "is not a number, and others in the column are smaller")
    note(footnoted, "reading.footnote_marks")
    note(below, "reading.half_limit")
    return np.where(below, values / 2, values)[codes]


def _footnoted(cells: pd.Series, missing: np.ndarray, typed: np.ndarray) -> np.ndarray:
    """Which cells end in a footnote mark. Letters that every figure has are a unit, and a `b` is billions
    unless the figures without a letter are of the same size."""
    marked = cells.str.contains(_FOOTNOTE.replace("([0-9])", "[0-9]")).to_numpy() & ~missing
    if not marked.any():
        return marked
    bare = cells.str.contains("[1-9][0-9.,]*$").to_numpy()
    sizes = cells.str.replace(r"[.,][0-9]{1,2}\b|[^0-9]", "", regex=True).str.len().to_numpy()
    usual = np.append(sizes[bare], np.log10(1 + np.abs(typed[np.isfinite(typed)])))
    letters = cells.str.extract(r" ([a-z]+)$")[0]
    if not len(usual):
        is_unit = letters[marked].nunique() < 2
        return marked & ~(letters.notna() & is_unit).to_numpy()
    return marked & ~((letters == "b").to_numpy() & (sizes < np.median(usual) - 3))


def placeholders(values: np.ndarray) -> list[float]:
    """The runs of nines, such as -999 or 9999.9, that lie so far out that they can only mean "no value"."""
    for extreme in (np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)):
        if not _NINES.fullmatch(f"{extreme:.12g}"):
            continue
        rest = values[(values != extreme) & ~np.isnan(values)]
        others = placeholders(rest)
        rest = rest[~np.isin(rest, others)]
        low, high = (rest.min(), rest.max()) if len(rest) else (0, 0)
        recurs = (values == extreme).sum() > 1
        if extreme > 0:
            stands_out = recurs and len(rest) > 0 and extreme > 5 * max(high, -low)
        else:
            stands_out = low - extreme > high - low or (low >= 0 and (recurs or extreme <= -999))
        if stands_out:
            return [float(extreme), *others]
    return []


def _from_plain_text(text: pd.Series, mark: str | None) -> np.ndarray | None:
    """The quick way, for a column of numbers as programs write them."""
    if mark == ",":
        return None
    cells = pa.array(text)
    empty = pc.equal(pc.binary_length(cells), 0)
    try:
        values = pc.cast(pc.if_else(empty, None, cells) if pc.any(empty).as_py() else cells, pa.float64())
    except pa.ArrowInvalid:
        return None
    if mark is None and "." not in _proven_marks(sample(text)) and text.str.contains(".", regex=False).any():
        return None
    return values.to_numpy(zero_copy_only=False)


def _proven_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks of those `cells` that can be read with only one."""
    proven: set[str] = set()
    for cell in cells:
        if ("." in cell or "," in cell) and (parts := re.match(_NUMBER, cell[:_LONGEST].lower())):
            fits = [mark for mark, pattern in _WRITTEN_WITH.items() if re.fullmatch(pattern, parts["digits"])]
            proven.update(fits if len(fits) == 1 else ())
    return proven


def _decide_mark(
    sheet: Sheet, text: pd.Series, codes: np.ndarray, digits: pd.Series, fits: dict[str, np.ndarray]
) -> str:
    """The column's own evidence decides, then the other columns', then what is usual in such a file."""
    points, commas = (fits["."] & ~fits[","]).sum(), (fits[","] & ~fits["."]).sum()
    if points or commas:
        return "." if points >= commas else ","
    marked = fits["."] & digits.str.contains("[.,]").to_numpy()
    if not marked.any():
        return "."
    others = [column for name, column in sheet.cells.items() if name != text.name]
    proven = _proven_marks(
        cell
        for column in others[:50]
        if column.dtype.kind == "O"
        for cell in column.array[:: 1 + len(column) // 200].tolist()
        if isinstance(cell, str) and not re.fullmatch(r"(19|20)\d\d\.\d\d?", cell)
    )
    if len(proven) == 1:
        return proven.pop()
    has_points = digits[marked].str.contains(".", regex=False).any()
    beside_hundreds = digits.str.fullmatch("[1-9][0-9]{2}").any()
    # Semicolons hint at decimal commas, and 987 beside 1.234 or 1,234 hints at thousands.
    semicolons = sheet.separator == ";"
    if not (semicolons or beside_hundreds if has_points else semicolons and not beside_hundreds):
        return "."
    row = int(marked[codes].argmax())
    figure = digits[codes[row]]
    raise AmbiguityError(
        f"{sheet.where(text.index[row])}, column '{text.name}': {shown(text.iloc[row])} could be "
        f"{figure.replace(',', '.')} or {re.sub('[.,]', '', figure)}, and no other number settles it. "
        "Set decimal (--decimal) to '.' or ','."
    )
