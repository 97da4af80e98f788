"""``senonode train``, ``evaluate`` and ``calibrate``: the models on a site's own data."""

from pathlib import Path
from typing import Annotated

import typer

from senonode.cli.common import ConfigFile, DataDir
from senonode.domain.topics import Topic

Which = Annotated[Topic, typer.Argument(help="The model.")]
LabelsFile = Annotated[
    Path,
    typer.Argument(exists=True, dir_okay=False, help="The labels table: CSV or a workbook."),
]
OptionalLabels = Annotated[
    Path | None,
    typer.Argument(
        exists=True,
        dir_okay=False,
        help="The labels table: CSV or a workbook. Without one, the node's signed reviews.",
    ),
]
Images = Annotated[
    Path | None,
    typer.Argument(
        exists=True,
        file_okay=False,
        help="The folder of DICOM files or plain images; by default, the table's own.",
    ),
]
Model = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A model that train wrote; by default, the node's."),
]
Classifier = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="default; for density also lda, mahalanobis or naive-bayes; for lesions svm.",
    ),
]
AssumeNew = Annotated[
    bool,
    typer.Option(
        "--assume-new",
        help="If the record of fitted patients is missing, take all these patients to be new.",
    ),
]


def train(
    topic: Which,
    labels: LabelsFile,
    images: Images = None,
    out: Annotated[
        Path | None,
        typer.Option(
            file_okay=False, metavar="DIR", help="The new model.", show_default="TOPIC-model"
        ),
    ] = None,
    network: Annotated[
        bool, typer.Option("--network", help="Train the network too; needs senonode[train].")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Fit the paper's classifiers, and if asked the network, to a site's labelled images."""
    from importlib.util import find_spec

    from senometry.modelfiles import MANIFEST
    from senometry.training import site
    from senonode.cli.session import Session, check_new
    from senonode.errors import SetupError

    out = out or Path(f"{topic}-model")
    if network and not find_spec("torch"):
        raise SetupError("--network needs torch: pip install 'senonode[train]'")
    check_new(out / MANIFEST)
    with Session(topic, labels, images, config) as session:
        sections = site.train(
            session.method, session.samples(), out, network=network, run=session.run
        )
    advice = f"Measure it on other patients first: senonode evaluate {topic} LABELS --model {out}"
    session.conclude(sections, f"Wrote {out}.\n{advice}", {"model": out})


def evaluate(
    topic: Which,
    labels: OptionalLabels = None,
    images: Images = None,
    out: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False, metavar="FILE", help="The report.", show_default="TOPIC-evaluation.html"
        ),
    ] = None,
    model: Model = None,
    classifier: Classifier = None,
    calibration: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A file that calibrate wrote; by default, the node's."),
    ] = None,
    paper: Annotated[bool, typer.Option(help="Run the paper's experiments too.")] = True,
    assume_new: AssumeNew = False,
    data_dir: DataDir = None,
    config: ConfigFile = None,
) -> None:
    """Measure a model against a site's labels, and write an HTML report.

    Without images, it uses the node's stored results. Patients who took part in fitting the model
    or its calibration are left out of its figures.
    """
    from senometry.training import site
    from senometry.training.report import render
    from senonode import __version__
    from senonode.cli.session import Session, check_writable
    from senonode.errors import SetupError

    out = out or Path(f"{topic}-evaluation.html")
    if out.suffix.lower() not in (".html", ".htm"):
        raise SetupError("The report's name must end in .html.")
    check_writable(out)
    with Session(topic, labels, images, config, data_dir) as session:
        choice = session.choice(assume_new, model, classifier, calibration)
        data = session.evidence(calibrating=False)
        sections = site.evaluate(session.method, data, choice, paper=paper, run=session.run)
        title = f"{session.method.title}: evaluation by senonode {__version__}"
        out.write_text(render(title, sections), encoding="utf-8", errors="replace")
    session.conclude(sections[:2], f"Wrote {out}.")


def calibrate(
    topic: Which,
    labels: OptionalLabels = None,
    images: Images = None,
    out: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False,
            metavar="FILE",
            help="The new calibration.",
            show_default="TOPIC-calibration.json",
        ),
    ] = None,
    model: Model = None,
    classifier: Classifier = None,
    assume_new: AssumeNew = False,
    data_dir: DataDir = None,
    config: ConfigFile = None,
) -> None:
    """Fit a model to your readers, from about 200 labelled studies.

    Without images, it uses the node's stored results. Nothing is written unless cross-validation
    shows a gain.
    """
    from senometry.training import site
    from senonode.cli.session import Session, check_new

    out = out or Path(f"{topic}-calibration.json")
    check_new(out)
    with Session(topic, labels, images, config, data_dir) as session:
        choice = session.choice(assume_new, model, classifier, None)
        data = session.export() or session.evidence(calibrating=True)
        written, sections = site.calibrate(session.method, data, choice, out, run=session.run)
    if not written:
        session.conclude(sections)
    session.conclude(
        sections,
        f"Wrote {out}.",
        {"model": choice.model, "classifier": classifier, "calibration": out},
    )
