"""A model as it applies to one camera: to each pixel, and to each pellet's mean spectrum."""

from collections.abc import Sequence

import numpy as np

from stoker.runtime import Array, Notes, Predictor, StokerError
from stoker.runtime.forms import Chain
from stoker.runtime.pretreatments import Absorbance
from stoker.runtime.spectra import Spectrum
from stoker.runtime.steps import Project, Scale, Select, Step, apply_steps

from .compiler import Program
from .envi import Bands
from .scanner import Pellet

PLACE_COLUMNS = ("object", "line", "column", "pixels", "length_px", "width_px", "at_edge")
_NEAR_NM = 15.0


def spectrum_of(model: Predictor) -> Spectrum:
    if model.spectrum is None:
        raise StokerError(f"This {model.process} model does not read spectra. Give one trained with pellet_nir.")
    return model.spectrum


class PixelModel:
    """Takes reflectance as a fraction, in the camera's order of bands."""

    def __init__(self, model: Predictor, bands: Bands) -> None:
        self.model, self.bands, self.spectrum = model, bands, spectrum_of(model)
        self.names = [column.name for column in model.targets]
        for name in set(self.names) & set(PLACE_COLUMNS):
            raise StokerError(f"The target {name!r} has the name of a column of the objects table. Rename it.")
        self.notes: list[str] = []
        self._conversion = self._convert()
        resampling = self.spectrum.resampling(bands.axis)
        self._intake = [*self._conversion]
        if not np.array_equal(bands.positions, np.arange(bands.count)):
            self._intake.insert(0, Select(bands.positions))
        if resampling.interpolated.any():
            self._intake.append(Project(resampling.matrix()))
            self.notes.append(f"{resampling.interpolated.sum()} of the model's bands are resampled from the camera's")
        elif len(bands.axis) != len(self.spectrum.axis):
            self._intake.append(Select(resampling.columns[:, 0]))
        self._read = bands.positions[np.unique(resampling.columns[resampling.weights != 0])]
        self._compile()

    def members(self, x: Array) -> Array:
        """For (pixels, bands): each target's members' outputs, (outputs, pixels); NaN where `predict` gives none."""
        refused = self._refused(x)
        with np.errstate(all="ignore"):
            each = self._run(x.T)
        if len(refused):
            each[:, refused] = np.nan
        return each

    def blend(self, each: Array) -> Array:
        """From those outputs to (targets, pixels): what `predict` gives, to float32 precision."""
        with np.errstate(all="ignore"):
            np.minimum(np.maximum(each, self._limits[0], out=each), self._limits[1], out=each)
            return self.model.finished((self._weights @ each + self._offsets).T).T

    def training_spectra(self, positions: Array) -> Array:
        """The training rows as reflectance near these bands of the camera, with NaN where the model has none."""
        x = self.model.evidence.x
        wavelengths = np.empty(self.bands.count)
        wavelengths[self.bands.positions] = self.bands.axis
        distances = np.abs(wavelengths[positions, None] - self.spectrum.axis)
        x = x[:, distances.argmin(axis=1)]
        if self._conversion:
            x = 10.0**-x if self.spectrum.signal == "absorbance" else x / 100
        near = distances.min(axis=1) <= max(_NEAR_NM, distances.min())
        return np.where(near, x, np.nan)

    def objects(self, pellets: Sequence[Pellet]) -> dict[str, Array]:
        """The columns of the objects table, but for the numbers."""
        notes = Notes(len(pellets))
        usable, area = np.array([(p.usable, p.place["pixels"]) for p in pellets]).reshape(-1, 2).T
        few = usable < area / 2
        notes.add(few, [f"only {count} pixels are not saturated or dead" for count in usable[few]], outside=True)
        x = apply_steps(self._conversion, np.reshape([p.spectrum for p in pellets], (-1, len(self.bands.axis))))
        x = self.spectrum.take_matrix(x, self.bands.axis, notes, self.spectrum.signal)
        predicted = self.model.predict_matrix(x, notes)
        columns = {name: np.array([p.place[name] for p in pellets]) for name in PLACE_COLUMNS[1:]}
        for t, name in enumerate(self.names):
            columns |= {key: predicted[key] for key in (name, f"{name}_low", f"{name}_high")}
            columns[f"{name}_pixel_mean"] = np.array([p.mean[t] for p in pellets])
            columns[f"{name}_pixel_sd"] = np.array([p.spread[t] for p in pellets])
        return columns | {"in_domain": predicted["in_domain"], "note": predicted["note"]}

    def _convert(self) -> list[Step]:
        """From reflectance as a fraction to the signal that the model was trained on."""
        typical = self.spectrum.typical
        if self.spectrum.signal == "absorbance":
            self.notes.append("the model was trained on absorbance, so reflectance is converted to -log10(R)")
            return [Absorbance()]
        if self.spectrum.signal == "reflectance" and typical is not None and typical.mean() > 2:
            self.notes.append("the model was trained on percent, so reflectance is multiplied by 100")
            return [Scale(np.zeros(1), np.full(1, 100.0))]
        return []

    def _compile(self) -> None:
        """One row for each member of each target's blend, since each is held within limits before blending."""
        model, program = self.model, Program(self.bands.count)
        slots = [(t, m) for t, head in enumerate(model.heads) for m in head.unseen.members]
        intake = [*self._intake, *model.transfer]
        spreads = dict(zip(self.names, np.nanstd(model.evidence.y, axis=0) + 1e-300, strict=True))
        terms = []
        for m in dict.fromkeys(m for _, m in slots):
            member = model.members[m]
            placing = np.array([[own == m and self.names[t] == name for t, own in slots] for name in member.targets])
            outputs = program.add(Chain(intake, member.form).predict, np.array([spreads[t] for t in member.targets]))
            terms += [term.then(Project(placing.astype(float)).apply) for term in outputs]
        self._run = program.compiled(terms)

        self._limits = np.array([model.heads[t].limits for t, _ in slots]).T[:, :, None]
        owners = np.arange(len(model.heads))[:, None] == [t for t, _ in slots]
        self._weights = owners * np.concatenate([head.unseen.weights for head in model.heads])
        self._offsets = np.array([[head.unseen.offset] for head in model.heads])

    def _refused(self, x: Array) -> Array:
        """The pixels that `predict` leaves blank: the flat, and those not above zero where training always was."""
        first, middle, last = (x[:, self._read[at]] for at in (0, len(self._read) // 2, -1))
        doubtful = (first == middle) & (middle == last)
        if self.spectrum.positive and x.min() <= 0:
            doubtful |= (x if len(self._read) == x.shape[1] else x[:, self._read]).min(axis=1) <= 0
        rows = np.flatnonzero(doubtful)
        if not len(rows):
            return rows
        taken = apply_steps(self._intake, x[rows].astype(float))
        flat = (np.ptp(taken, axis=1) <= 1e-9 * np.abs(taken[:, 0])) & (taken.shape[1] > 2)
        return rows[flat | (self.spectrum.positive & (taken.min(axis=1) <= 0))]
