"""Turns run folders into a folder of tables and figures."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from async_rl.errors import BadInput
from async_rl.evaluation.scoring import PROTOCOLS
from async_rl.paths import user_path
from async_rl.reporting import figures, markup, notes, tables
from async_rl.reporting.baselines import Baselines, Published, at_our_budgets, read_baselines
from async_rl.reporting.markup import Table, counted, markdown_text, one_line
from async_rl.reporting.methods import Aggregate, Method, environments, methods_of, shared_games
from async_rl.reporting.results import score_runs
from async_rl.storage.atomic import write_atomically
from async_rl.storage.run_folder import is_run_folder, run_folders
from async_rl.visualization.curves import Run
from async_rl.visualization.plot import STYLE, rendered

_FIGURES = {
    "aggregates": "The aggregate scores. Bars are their intervals.",
    "sample_efficiency": "Aggregate training scores, as far as all of a method's runs go. Bands are 95% intervals.",
    "profile": "The performance profile. Bands are 95% intervals at each point.",
    "by_game": "Training scores by game: the mean, and a band from the lowest run to the highest.",
}
_IMAGE_FORMATS = ("png", "pdf")
_FILES = (
    *("report.md", "tables.tex", "scores.csv", "aggregates.csv"),
    *(f"{name}.{image_format}" for name in _FIGURES for image_format in _IMAGE_FORMATS),
)
_NOTES_PRINTED = 8


def report(
    folders: Sequence[str | Path],
    out: Path,
    *,
    baselines: Path | None = None,
    episodes: int | None = None,
    protocol: str = "training",
    by_time: bool = False,
) -> str:
    """Writes the report on runs and sweeps into `out`, and returns a summary to print."""
    out, baselines = user_path(out), None if baselines is None else user_path(baselines)
    _check_options(folders, episodes, protocol)
    _check_out(out, baselines)
    histories = {} if baselines is None else read_baselines(baselines)
    runs = [Run(path) for path in run_folders(folders)]
    if episodes is not None:
        out.mkdir(parents=True, exist_ok=True)  # if it cannot be made, that shows before hours of evaluation
    results = score_runs(list({run.folder.path.resolve(): run for run in runs}.values()), episodes, protocol)

    methods = methods_of(results)
    games, envs = shared_games(methods), environments(methods)
    aggregates = [Aggregate(method, games) for method in methods if games and method.games]
    published = at_our_budgets(histories, methods, envs)
    source = notes.source_of_scores(results, episodes, protocol)
    remarks = [
        *notes.on_runs(results, map(user_path, folders)),
        *notes.on_methods(methods),
        *notes.on_aggregates(methods, aggregates, games, by_time),
        *notes.on_baselines(histories, published, methods, by_time),
    ]
    all_tables = [
        tables.of_methods(methods),
        *([tables.of_aggregates(aggregates, games, source)] if aggregates else []),
        tables.by_game(methods, source),
        tables.against_published(published, aggregates, games),
        *([tables.published_by_game(published, envs)] if published else []),
    ]
    all_tables = [table for table in all_tables if table.rows]

    with matplotlib.rc_context(STYLE | {"pdf.fonttype": 42}):  # many venues refuse Type 3 fonts
        drawn = _figures(methods, aggregates, games, {} if by_time else histories, published, by_time)
        files = {
            f"{name}.{each}": rendered(figure, each) for name, figure in drawn if figure for each in _IMAGE_FORMATS
        }
    texts = {
        "scores.csv": tables.scores_csv(methods),
        **({"aggregates.csv": tables.aggregates_csv(aggregates)} if aggregates else {}),
        "tables.tex": markup.latex(all_tables, remarks),
    }
    texts["report.md"] = _markdown(source, remarks, all_tables, [*files, *texts])
    _write(out, files | {name: text.encode(errors="replace") for name, text in texts.items()})
    return _summary(methods, aggregates, source, remarks, out)


def _check_options(folders: Sequence[str | Path], episodes: int | None, protocol: str) -> None:
    if not folders:
        raise BadInput("report needs at least one folder of a run or a sweep")
    if episodes is not None and episodes < 1:
        raise BadInput(f"--episodes: should be at least 1 (got {episodes})")
    if protocol not in PROTOCOLS:
        raise BadInput(f"--protocol: should be one of {', '.join(PROTOCOLS)} (got {protocol})")
    if protocol != "training" and episodes is None:
        raise BadInput("--protocol: applies to an evaluation, so it needs --episodes")


def _check_out(out: Path, baselines: Path | None) -> None:
    """A sweep's folder will do: none of its files has one of our names."""
    if out.exists() and not out.is_dir():
        raise BadInput(f"--out: {out} is a file, and should be a folder")
    place = out.resolve()
    if is_run_folder(place) or (place.name in ("checkpoints", "games") and is_run_folder(place.parent)):
        raise BadInput(f"--out: {out} holds a run's own files; choose another folder")
    if baselines is not None and baselines.resolve() in [place / name for name in _FILES]:
        raise BadInput(f"--out: the report would overwrite {baselines}; choose another folder")


def _figures(
    methods: Sequence[Method],
    aggregates: Sequence[Aggregate],
    games: Sequence[str],
    histories: Baselines,
    published: Sequence[Published],
    by_time: bool,
) -> Iterator[tuple[str, Figure | None]]:
    if aggregates:
        yield "aggregates", figures.intervals(aggregates, published, games)
        yield "sample_efficiency", figures.sample_efficiency(aggregates, histories, games, by_time)
        yield "profile", figures.profile(aggregates, games)
    yield "by_game", figures.by_game(methods, histories, by_time)


def _markdown(source: str, remarks: Sequence[str], all_tables: Sequence[Table], files: Sequence[str]) -> str:
    blocks = ["# Report", markdown_text(source)]
    if remarks:
        blocks += ["## Notes", "\n".join(f"- {markdown_text(remark)}" for remark in remarks)]
    blocks += map(markup.markdown_table, all_tables)
    if images := [f"{text}\n\n![{name}]({name}.png)" for name, text in _FIGURES.items() if f"{name}.png" in files]:
        blocks += ["## Figures", *images]
    blocks += ["## Files", ", ".join(f"[{name}]({name})" for name in files)]
    return "\n\n".join(blocks) + "\n"


def _write(out: Path, files: dict[str, bytes]) -> None:
    """What an earlier report lists and this one lacks is removed, or it would pass for a part of this one."""
    out.mkdir(parents=True, exist_ok=True)
    earlier = (out / "report.md").read_bytes() if (out / "report.md").is_file() else b""
    for name in _FILES:
        if name not in files and f"[{name}]({name})".encode() in earlier:
            (out / name).unlink(missing_ok=True)
    for name, content in files.items():
        write_atomically(out / name, content)


def _summary(
    methods: Sequence[Method], aggregates: Sequence[Aggregate], source: str, remarks: Sequence[str], out: Path
) -> str:
    runs, used = sum(len(each.results) for each in methods), sum(len(each.counted) for each in methods)
    envs = counted(len(environments(methods)), "environment")
    lines = [f"{counted(len(methods), 'method')} on {envs}, from {used} of {counted(runs, 'run')}. {source}"]
    for each in aggregates:
        estimates = ", ".join(f"{name} {tables.with_interval(each.estimates[name])}" for name in ("Median", "IQM"))
        lines.append(f"{each.method.label}: {estimates} on {counted(len(each.runs_by_game), 'game')}")
    lines += [f"note: {remark}" for remark in remarks[:_NOTES_PRINTED]]
    if len(remarks) > _NOTES_PRINTED:
        lines.append(f"note: The report has {len(remarks) - _NOTES_PRINTED} more.")
    return "\n".join([*map(one_line, lines), f"Wrote {out / 'report.md'}"])
