"""What was asked of `fit_signal`, and the steps from some rows to their fit."""

from dataclasses import dataclass, replace

from hscale.fits.options import Options
from hscale.fits.outcome import Outcome
from hscale.fits.signal import answer
from hscale.fits.signal.candidate import SignalCandidate, signal_candidate
from hscale.fits.signal.data import SignalData
from hscale.fits.signal.gaussian import GaussianRows
from hscale.fits.signal.noise import Noise
from hscale.fits.signal.responses import ResponseRows
from hscale.fits.signal.search import SignalSearch
from hscale.functions.sources import View
from hscale.geometry.windows import Window
from hscale.likelihoods.counts import Binomial, Counts
from hscale.likelihoods.responses import Response
from hscale.results.signal import SignalFit
from hscale.terms.atoms import Atoms
from hscale.terms.protocol import Term


@dataclass(frozen=True, kw_only=True)
class SignalJob:
    """Checked arguments. The noise is `known` at precision 1, and counts are out of `size`."""

    name: str
    family: str | Response
    known: float | None
    size: float
    periods: list[float] | None
    correlated: bool | None
    terms: tuple[Term, ...]
    options: Options

    def rows(self, data: SignalData) -> GaussianRows | ResponseRows:
        """The samples, ready to give their family's likelihood."""
        if isinstance(self.family, Response):
            return ResponseRows(data, self.family)
        if self.family in ("binomial", "poisson"):
            return ResponseRows(
                data, Binomial() if self.family == "binomial" else Counts(), self.size
            )
        return GaussianRows(data.independent(), self.known)

    def search(self, rows: GaussianRows | ResponseRows) -> tuple[SignalCandidate, SignalSearch]:
        """The first candidate, and the search that goes on from it."""
        start = signal_candidate(rows, self.terms, self.options.series)
        return start, SignalSearch(start, self.periods, self.correlated, self.options.rng)

    def fit(
        self,
        outcome: Outcome,
        data: SignalData,
        noise: Noise | None,
        search: SignalSearch | None = None,
    ) -> SignalFit:
        """The result. Any features are those of the `search` that made the draws."""
        atoms, field = search.atoms if search else Atoms.none(), answer.signal_field(outcome)
        sd, model = answer.noise_model(outcome, data, noise, self.options.rng)
        report, frame = answer.report(outcome, data, noise), data.frame
        window, detail = Window(frame.low, frame.high), answer.detail(outcome, atoms)
        return SignalFit(
            field=field,
            view=View(frame.columns, window, detail=detail),
            report=replace(
                report, diagnostics=(search and search.diagnostics) or report.diagnostics
            ),
            count=data.count,
            threads=self.options.threads,
            progress=self.options.progress,
            name=self.name,
            noise=sd,
            family=self.family if isinstance(self.family, str) else "other",
            noise_model=model,
            components=answer.components(outcome, field, atoms),
            effective_count=data.n,
            strays=data.strays,
            understated=self.known is not None and "noise" in outcome.report.hyperparameters,
        )
