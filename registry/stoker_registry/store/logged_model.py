"""The folder that stock MLflow loads as a pyfunc model: the `.stoker` file, and the code that reads it.

It asks for `mlflow`, `numpy` and `pandas`; a member stored with skops adds `scikit-learn` and `skops`. The signature
lists outputs only, because MLflow drops any column that a signature does not spell exactly. `MLmodel` lists the inputs
under `metadata`. MLflow's server takes CSV, and JSON with `null` for a gap, as
`dataframe_records`, `dataframe_split`, `instances` or `inputs`.
"""

import hashlib
import io
import json
import platform
import zipfile
from functools import cache
from importlib.metadata import version
from pathlib import Path

from stoker import runtime
from stoker.model import Model
from stoker_registry.store.client import EXAMPLES_FILE, MODEL_FILE, MODEL_FOLDER
from stoker_registry.store.examples import write_examples
from stoker_registry.store.settings import import_mlflow


def write_logged_model(model: Model, folder: Path, run_id: str) -> None:
    """Make `folder`, with the model, its examples, its copy of the runtime and MLflow's description of them."""
    package, code = _runtime_archive()
    requirements, python = _requirements(model), platform.python_version()
    environments = {
        "conda.yaml": {
            "name": "mlflow-env",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": requirements}],
        },
        "python_env.yaml": {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]},
    }
    folder.mkdir(parents=True)
    model.save(folder / MODEL_FILE)
    write_examples(model, folder / EXAMPLES_FILE)
    (folder / f"{package}.zip").write_bytes(code)
    (folder / "requirements.txt").write_text("\n".join(requirements) + "\n")
    for name, environment in environments.items():  # JSON is YAML.
        (folder / name).write_text(json.dumps(environment, indent=2) + "\n")

    mlflow = import_mlflow()
    inputs, targets = ([column.label for column in columns] for columns in (model.inputs, model.targets))
    metadata = {"process": model.process, "inputs": inputs, "targets": targets}
    outputs = mlflow.types.Schema([mlflow.types.ColSpec(kind, name) for name, kind in _outputs(model).items()])
    signature = mlflow.models.ModelSignature(outputs=outputs)
    mlflow.models.Model(MODEL_FOLDER, run_id, signature=signature, metadata=metadata).add_flavor(
        "python_function",
        loader_module=f"{package}.loader",
        code=f"{package}.zip",
        data=MODEL_FILE,
        env={"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        python_version=python,
    ).save(folder / "MLmodel")


@cache
def _runtime_archive() -> tuple[str, bytes]:
    """A package's name and its zip. The name is hashed from the code, so no model ever runs another's."""
    home = Path(runtime.__file__).parent
    sources = {path.relative_to(home).as_posix(): path.read_bytes() for path in sorted(home.rglob("*.py"))}
    sources["loader.py"] = Path(__file__).with_name("loader.py").read_bytes()
    package = f"stoker_runtime_{hashlib.sha256(repr(sources).encode()).hexdigest()[:16]}"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, source in sources.items():
            archive.writestr(zipfile.ZipInfo(f"{package}/{name}"), source, zipfile.ZIP_DEFLATED)
    return package, buffer.getvalue()


def _requirements(model: Model) -> list[str]:
    foreign = any(runtime.foreign.holds_foreign(member.form) for member in model.members)
    names = ["mlflow", "numpy", "pandas", *(["scikit-learn", "skops"] if foreign else [])]
    return [f"{name}=={version(name).partition('+')[0]}" for name in names]


def _outputs(model: Model) -> dict[str, str]:
    """The signature has no inputs, because MLflow would then refuse or drop other spellings, integers and blanks."""
    kinds = {f"{column.name}{end}": "double" for column in model.targets for end in ("", "_low", "_high")}
    return kinds | {"in_domain": "boolean", "note": "string"}
