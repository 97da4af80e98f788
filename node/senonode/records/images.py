"""A study's images: as files for an analysis, and as that analysis leaves them."""

import errno
import os
from collections.abc import Mapping

from sqlalchemy.orm import Session

from senonode.domain.files import Copy, Standing, StudyFile
from senonode.records.results import latest_results
from senonode.records.spool import Spool
from senonode.records.tables import Image, Study


def study_files(study: Study, spool: Spool) -> list[StudyFile]:
    """Every copy of which there is a file or a kept reading.

    Raises OSError if a file that has not been read is missing: a spool that is not mounted is an
    outage, not a damaged image.
    """
    newest = {image.sop_instance_uid: image for image in study.images}
    recalled = _from_results(study) if any(map(_predates_copies, study.images)) else {}
    files = []
    for image in study.images:
        uid = image.sop_instance_uid
        kept = Copy.model_validate_json(image.copy_json) if image.copy_json else None
        path = spool.path(image.file) if image.file else None
        if path and not path.exists():
            if image.status == "waiting" and newest[uid] is image:
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
            path = None
        if path is None and _predates_copies(image):
            kept = recalled.get(uid)
        if path or kept:
            files.append(
                StudyFile(
                    path,
                    uid,
                    image.breast_declared,
                    arrival=image.id,
                    kept=kept,
                    set_aside=image.set_aside,
                )
            )
    return files


def keep_standing(session: Session, study: Study, standing: Mapping[str, Standing]) -> list[str]:
    """Leave one row for each analysed instance. Returns the files that no row names now."""
    by_id = {image.id: image for image in study.images}
    files = {image.id: image.file for image in study.images}
    for image in by_id.values():
        instance = standing.get(image.sop_instance_uid)
        if instance is None or image.id > instance.newest:
            continue
        if image.id < instance.newest:
            study.images.remove(image)
            session.delete(image)
            continue
        image.file = files.get(instance.file_of)
        image.copy_json = instance.copy_to_keep.model_dump_json()
        if topic := instance.outcome.topic:
            image.topic, image.eligible = topic, True
        image.mark(instance.outcome.status, instance.outcome.reason)
    count_images(study)
    return list({name for name in files.values() if name} - {i.file for i in study.images})


def count_images(study: Study) -> None:
    """Bring up to date what the lists show of a study's images."""
    images = [image for image in study.images if image.reason_code != "own-output"]
    analysed = [image for image in images if image.status == "analysed"]
    study.skipped_images = sum(image.status == "skipped" for image in images)
    study.failed_images = sum(image.status == "failed" for image in images)
    study.signable = bool(analysed) and all(image.file for image in analysed)


def _predates_copies(image: Image) -> bool:
    return image.copy_json is None and image.eligible and image.status != "waiting"


def _from_results(study: Study) -> dict[str, Copy]:
    """Records of schema 2 kept an image's reading only inside the results."""
    found = {}
    for topic, result in latest_results(study).items():
        assessment = result.assessment
        model = assessment.density.provenance.model if assessment.density else ""
        for outcome in assessment.images:
            if outcome.topic == topic or outcome.status == "used":
                found[outcome.uid] = Copy(
                    study_instance_uid=study.uid,
                    subject=assessment.subject,
                    outcome=outcome.replace(model=model) if outcome.view else outcome,
                )
    return found
