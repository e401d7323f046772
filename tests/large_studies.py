"""A large study's statuses, from those of one processed subject."""

import json
import shutil

_VARIED = ("area_mm2", "volume_mm3", "mean", "mean_fa", "rmse_mm")


def clone_statuses(source, subject, out_dir, count, rng):
    """Subjects 00001 and on, whose sizes vary uniformly by 10%, so that none is an outlier."""
    out_dir.mkdir(parents=True, exist_ok=True)
    shutil.copy(source / "dataset_description.json", out_dir)
    for path in source.glob(f"prov/{subject}/*_status.json"):
        status = json.loads(path.read_text())
        varied = [(r, k, r[k]) for r in status["Results"].values() for k in _VARIED if r.get(k)]
        for number in range(1, count + 1):
            for result, key, value in varied:
                result[key] = value * rng.uniform(0.9, 1.1)
            name = f"sub-{number:05}"
            (folder := out_dir / "prov" / name).mkdir(parents=True, exist_ok=True)
            text = json.dumps(status).replace(subject, name)
            (folder / path.name.replace(subject, name)).write_text(text)
    return out_dir
