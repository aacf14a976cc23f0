"""Every tuned constant of the default fits, with its reason. docs/method.md states the model.

A triple is for 1, 2 and 3 dimensions. Limits on memory and sizes of blocks, which change no answer,
stay beside the loops that they bound.
"""

from typing import NamedTuple


class SeriesLaw(NamedTuple):
    """Log-normal hyperpriors of a series, each as (median, sd of the log).

    `amplitude` is the series' standard deviation, and `length` its correlation length as a share
    of the data's range. `excess` is alpha − `least_alpha`, so draws have that many derivatives.
    """

    amplitude: tuple[float, float]
    length: tuple[float, float]
    excess: tuple[float, float]
    least_alpha: float = 1.0
    absent: float = 0.0  # the prior probability that there is no series at all
    # Where there are no points, exp(θ) walls the posterior in, and a chain needs steps in
    # proportion to the amplitude. Data can still take θ many times this far from its mean.
    most_amplitude: tuple[float, float, float] = (25.0, 8.0, 4.0)


# ---- Densities

# In one dimension the base density often leaves little to explain, so the amplitude may be tiny.
DENSITY_SERIES = SeriesLaw((0.3, 2.2), (0.23, 0.9), (3.0, 0.7), absent=0.35)
# Faint, fine detail is a second mode of the evidence, which a smooth start would not find.
DETAILED_DENSITY_SERIES = SeriesLaw((0.5, 0.8), (0.04, 0.5), (3.0, 0.6))
# Beneath errors, the data cannot rule out short lengths, which would only add noise to the answer.
HIDDEN_DENSITY_SERIES = SeriesLaw((0.6, 1.2), (0.25, 0.5), (4.0, 0.5), absent=0.2)
JOINT_DENSITY_SERIES = SeriesLaw((0.7, 1.8), (0.2, 0.9), (1.5, 0.7), least_alpha=2)
# Log prior odds against a normal base. A power law is singular at its bound, and has to earn that.
BASE_LOG_ODDS = {"Johnson": -1.0, "Exponential": 1.0, "Pareto": 1.0, "Power": -2.0}
# The same for each further component, a mixture's warp, fine detail, and no series.
COMPONENT_LOG_ODDS, WARP_LOG_ODDS, DETAIL_LOG_ODDS, ALONE_LOG_ODDS = -1.5, -2.0, -2.0, 1.5
MOST_COMPONENTS = 12  # beyond this a series is the cheaper way to more bumps
ADEQUATE_Z = 2.7  # the largest z-score of a bump, for a family that fits by itself
BEND = 4  # a mixture's warp is even over this many standard deviations of each component
SHORTFALL = 10  # nats by which a base density lags, from which a series has real work to do
CLAMP_SOFTNESS = 0.02  # of the data's range: wide enough for the basis to follow
TAIL_SD = 0.25  # relative uncertainty of the fall in log density beyond the data
GENTLE_TAIL = 30  # a fall of this many nats is where a tail starts to be heavier than its family
TAPER = (1.0, 0.25)  # where a tail is cut off and how softly, in distances from median to extreme
WALL_POWER = 8  # of the fall beyond an undeclared edge: steep, yet no value is impossible
# For each, beside the cost of its place. A false one, even a doubtful one, ruins the score near it.
WALL_LOG_ODDS, STEP_LOG_ODDS = -6.0, -4.0
STEP_SD = 2.5  # of a jump in log density
STEP_Z, MOST_STEPS = 4.5, 6  # for a step to be suggested, among about a thousand places tried
THINNEST = 2e-3  # of neighbouring points' spread across a curve, relative to that along it
# A circle is cut open if this share of it is empty, which a uniform law makes this surprising,
EMPTY_ARC, EMPTY_NATS = 0.25, 40
NARROW_ARC = 0.004  # or if a quarter of the rows lie within this share, which waves hardly resolve
WORTH_SHEARING = 0.25  # share of an axis' variance that earlier axes explain

# ---- How values were recorded

MOST_GRIDS = 4  # such as tenths, halves, units and fives
GRID_NATS = 7  # that a grid has to gain: about 40 are tried, and its share is fitted
FEW_CELLS = 16  # across the bulk, at which a smooth law can follow any counts
MOST_CELLS = 200  # that the likelihood integrates over; the narrower rest count as points
LEAST_ATOM = 0.005  # the share of the rows below which a point mass is only a lump
ATOM_NATS = 3  # of surprise at its count, beyond what the luckiest of all the values would have
ERROR_RATIO = 1.2  # within which errors are pooled: their variances then differ by a tenth or so
HIDDEN_RESOLUTION = 5  # errors over √(log n): what a base density takes for its recording step
SLIGHT_ERROR = 0.05  # of the local spread, which such an error widens by a thousandth

# The tree's concentrations, with their prior weights at each depth. Infinity is the smooth law.
CONCENTRATIONS = (
    *((float("inf"), 0.3), (1e4, 0.2), (3000, 0.4), (1000, 0.8), (300, 1), (100, 1), (30, 1)),
    *((10, 0.6), (3, 0.2), (1, 0.06), (0.3, 0.02), (0.1, 0.005)),
)
TREES = 6  # whose splits differ, and which take the draws in turn
TREE_NATS = 3  # by which the tree has to win, where values show no sign of how they were recorded
LEAVES = (256, 128, 48)  # of equal mass on an axis, and as many again for repeated values
BINS = (1, 24, 10)  # on each axis, within which the axes' dependence is the smooth law's
SINGLE_EXTREMES = 8  # values at each end that get a leaf of their own

# ---- A density's check against its data

TRIAL_DRAWS = 64  # on which a law is judged before all its draws are made
CDF_GAP = 1.2  # over √n: under Kolmogorov's 10% point, as a law fitted to the same data should be
MEAN_GAP = 1.2  # in posterior standard deviations
MEAN_WIDTHS = (0.7, 2.0)  # of that standard deviation, over the sample's standard error
FEW_ROWS = 30  # below which that standard error is itself too rough to judge by
BORROWING_SLACK = 2.5  # for a group, which is drawn towards the others and is one of many checked
LOOSENING = (1, 2, 8, 1000)  # factors on the dispersion, up to the Bayesian bootstrap

# ---- Hazards

HAZARD_SERIES = SeriesLaw((0.6, 1), (0.24, 0.7), (3.5, 0.6), absent=0.5, most_amplitude=(8, 8, 4))
HAZARD_TREND_SDS = (1.0, 0.6)  # for one sd of the events' log times or times; a Weibull needs 1.3
# Which of those trends each model without a series has, with its share of their probability: a
# constant, Weibull's, Gompertz's, and one that can be a hump or a bathtub.
HAZARD_FAMILIES = {(): 0.25, (0,): 0.35, (1,): 0.2, (0, 1): 0.2}
HAZARD_BEND = 0.25  # of the median event, before which log time turns into time itself
HAZARD_SOFTNESS = 0.02  # of the data's range, over which the trends begin to level off
HAZARD_TAIL_REACH = 0.3  # of that range, over which they do, and the doubt grows to its full size
HAZARD_TAIL_SDS = (0.5, 2.5)  # of the log hazard there, if none or if many outlive the data
FAR_ORIGIN = 10  # ranges before the data, for values that are not times since 0
LEAST_AT_RISK = 10  # for a Kaplan–Meier step to be checked
STEP_DRAWS, STEP_LEVELS = 200, (0.01, 0.99)  # for that check: a little inside a simultaneous band
STEP_SLACK = 0.4  # over √n, for exact times, whose steps are rougher than any smooth law's band
STEP_WEIGHTS = (0.1, 0.3, 0.55, 0.8, 0.95)  # of the steps against the smooth law, tried in turn

# ---- Conditional densities

# What is left once the location and scale have been taken out is often nothing, and often smooth.
INTERACTION_SERIES = SeriesLaw((0.25, 1.6), (0.3, 0.7), (2.0, 0.7))
DRIFT_SERIES = SeriesLaw((0.15, 1.6), (0.35, 0.7), (2.0, 0.7))  # of each of the base's parameters
MOST_CORRECTION = 0.5  # sd of a coefficient that corrects a pilot, within which scores are linear
COVARIATE_MARGIN = 1 / 6  # of the box on each side, so that bands widen beyond the data
COVARIATE_FUNCTIONS = ((16, 48), (8, 14))  # least and most on each axis, for one covariate or two
COVARIATE_NODES = 3  # for each of those functions
VALUE_FUNCTIONS = (48, 24)
ATOM_WIDTH = 0.02  # of the values' spread, over which a point mass is spread

# ---- Intensities

INTENSITY_SERIES = SeriesLaw((0.35, 1.9), (0.25, 0.9), (1.5, 1.0), absent=0.5)
# Real maps are often as rough as an exponential covariance, whose alpha is 0.5.
MAP_SERIES = SeriesLaw((0.35, 1.9), (0.33, 0.7), (2.2, 0.9), least_alpha=0.3, absent=0.5)
ROUGH_ALPHA = 1.2  # below which a map's basis reaches further, for up to 0.03 nats a point
ROUGH_FUNCTIONS = 7000  # across the window, beyond which that costs more time than it is worth
# Degrees of freedom, in all and for each point, from which repeats are the finest of many clusters.
FINE_FREEDOM, FINE_SHARE = 40, 0.06
REPEATS_GROWTH = 2.0  # of the basis when they then count in full: too little to resolve an address
REPEATS_AMPLITUDE = 1.1  # times the amplitude that it had: more would only slow the chains
CLUSTER_CELLS = 5  # recording cells for each function that is there for clusters, for that reason
# Clusters finer than a smooth map: their sd and length, as (median, sd of the log), and alpha.
FINE_AMPLITUDE, FINE_LENGTH, FINE_ALPHA = (0.4, 1.0), (0.02, 0.7), 1.0
FINE_EXCESS = 0.12  # of close pairs, below which a smooth fit's own bias could explain them
FINE_Z, FINE_LOG_ODDS = 2.5, -3.0  # of the excess of close pairs that suggests them; and their odds
TABLE_POINTS = (4097, 513, 97)  # on each axis, at which a user's function is tabulated
LINE_POINTS = 2**18 + 1  # for a function of one coordinate alone: every two minutes of a year
TABLE_ERROR = 0.003  # of its sd, that interpolation may leave; an effect is off by about as much
MAP_DISTORTION = 0.01  # of a projection's areas, below which they count as true, as UTM's do
MAP_FUNCTIONS = 14000  # that a map may have however few its points, since tight clusters need them
LEAST_MAP = 12  # functions on an axis, below which shrinking only leads to growing again
MAP_ASPECT = 20  # of a box's sides, beyond which they are taken to be in different units
DIRECTION_CHI2 = 9.0  # on two degrees of freedom, from which a direction is worth fitting
DIRECTION_LOG_ODDS = -3.0  # against isotropy, which predicts better unless it is plainly wrong
DIRECTION_SPREAD = 0.5  # radians about the first estimate: nearly even over all angles
ECCENTRICITY = 0.2  # of the slopes' variances, below which even a sure direction gains little
WAVELET_MARGIN = 1 / 8  # of the box, for edge wavelets, whose prior variance is large at its ends
INTERCEPT_SD = 3.0  # about the log of the mean intensity, which the count nearly fixes
EFFECT_SD = 2.5  # for a change of one standard deviation, or of category: a factor of 12
# In amplitudes: so large that a plain trend needs hardly any series, which would bend at the edges.
TREND_AMPLITUDES = 8

# Smooth effects. Their hyperpriors leave a straight line likely.
BEND_SERIES = SeriesLaw((0.25, 1.6), (0.3, 0.7), (2.0, 0.7), most_amplitude=(6, 6, 6))
BEND_FUNCTIONS = 20  # enough for five waves; each costs a pass over the nodes in every gradient

# Hot spots. Sizes are shares of the range, or of the root of a map's area.
SCAN_CELLS = (256, 96)  # across the window: a narrower spot still stands out in its cell
SPOT_POINTS, SPOT_CONTRAST = 6, 2.5  # the least in a square, and its rate over its surroundings'
SPOT_NATS, SPOT_LOG_ODDS = 6.0, -1.0  # beyond the luckiest square; and beside the cost of its place
NARROWEST_SPOT, WIDEST_SPOT = 1e-5, (0.025, 0.05)  # the series does as well beyond
SPOT_CELLS = 2  # recording cells in the narrowest, so that one address is no spot
MOST_SPOTS, SPOT_LEAD = 5, 8  # of more, only those that stand out this many times as much are kept
# A map that needs this many functions across beside its spots is better off without them, since
# its series follows any peak but those narrower than the second number.
SPOTLESS_FUNCTIONS, UNRESOLVED_SPOT = 40, 0.002
SPOT_SDS = (1.2, 0.7, 0.3, 0.5)  # of its shape, log height, log width, and centre in widths

# Clusters, in the same sizes
CLUSTER_FREEDOM = 12  # of a series, below which it has followed none
SPECTRUM_FUNCTIONS = (256, 28, 10)  # on each axis: hundreds of frequencies, which fix it to 15%
TREND_WIDTH = (0.04, 0.2, 0.25)  # of the kernel that takes the trend out of the spectrum
WIDEST_CLUSTER = (0.01, 0.05, 0.05)  # in sd. Slower variation is the intensity's own
CLUSTER_NATS = 4  # that a plateau has to gain over a falling spectrum
CLUSTER_KURTOSIS = 30  # of the residuals, which about ten equal clusters stay under

# Cycles in event times
EVENT_CYCLE = SeriesLaw((0.4, 1.2), (0.15, 0.8), (1.5, 0.9), most_amplitude=(8, 8, 8))
EVENT_HARMONICS, PHASE_BINS = 96, 512  # a week to within an hour; and bins that resolve those
CYCLE_EVENTS = 30  # with fewer, no line could stand out
SOUGHT_REPEATS = (512, 2**14)  # the least and the most reach of a periodogram, which is n / 2
CYCLE_NATS = 2  # of log odds for one to be kept, since a few bursts can fall in phase by chance
LINE_POWER = 11.0  # that any other line has to reach; the highest of a thousand in noise is near 8
CALENDAR_POWER = 6.0  # at a day, a week or a year, which noise reaches once in 400
TIMELINE_CELLS, MOST_TIMELINE_CELLS = 64, 2**20  # for each repeat of the fastest that is sought
DRIFT_REPEATS = 6  # across the window, within which a line beside a harmonic is no new period
KNOT_EVENTS = 100  # between the knots of the trend that a cycle is measured against
FOLD_PARTS = 8  # of a period, in which repeats are compared for their dispersion

# Counts in polygons
MOST_OVERLAP = 0.01  # of their area: slivers from simplified borders, but no repeated district
DISTRICT_CELLS = 64  # across the window, on which their exposures are added up
DISTRICT_FUNCTIONS, DISTRICT_BASIS = 2.5, (16, 96)  # across a small one; and across the window
MOST_AREA_ENTRIES = 2**24  # districts times functions, whose table is kept

# ---- Signals, in units of the samples' scatter about a straight line

SIGNAL_SERIES = SeriesLaw((0.6, 2.3), (0.25, 1.0), (4, 0.6), 1, 0.5, (100, 100, 100))
NOISE = (0.3, 3.0)  # vague: from a thousandth of that scatter to all of it
LINE_SD = 3.0  # of the level and the slopes, which the scatter bounds
POLYNOMIAL_DEGREE = 6  # up to which polynomials compete with the series in one dimension
SIGNAL_MARGIN = 0.1  # of the data's range, at most, over which a fit still answers
RESPONSE_LEVEL_SD = 10.0  # on a link's scale, which the samples' scatter says nothing about
RESPONSE_NODES = (4096, 256, 48)  # on each axis: four for each function that chains can afford
DISPERSION = (0.01, 3.0)  # of counts: vague, from far below what any data show to several
NOISELESS = 1e-4  # noise below this is as likely the basis' own error, so its form is not studied
PLAIN_FUNCTIONS = 1200  # in one dimension, beyond which detail is first suspected to be noise

# Their designs
STRAY_SHARE, STRAY_GAP = 0.05, 20  # at most this share of times, beyond so many ranges of the rest
UNEVEN = 0.15  # rise in the mean log gap that is worth a warp; a random design gains under 0.1
MOST_BENDS = 3  # of such a warp, each for one cluster of samples
LEAST_LEVELS = 5  # visited one by one, from which a staircase is taken for rounding
LEAST_READINGS = 25  # each held for a while, from which a staircase is taken for a slow sensor

# Their noise. Each log odds is against independent normal noise of one size.
UNDERSTATED_LOG_ODDS = -5.0  # that a noise which the user gave is too small
STUDENT_LOG_ODDS, OUTLIER_LOG_ODDS, SPREAD_LOG_ODDS, CORRELATED_LOG_ODDS = -3.0, -4.0, -1.0, -1.0
STUDENT_DEGREES = (3.0, 4.5, 8.0)  # heavier tails count as outliers, and lighter ones matter little
SKEW_LOG_ODDS = -3.0  # of the best of these laws, whose tails are at most a little heavy
SKEWS, TAIL_POWERS = (0.15, 0.3, 0.5, 0.75, 1.1), (0.75, 1.0, 1.4, 2.2)
OUTLIER_BREADTH, LEAST_BREADTH = 10.0, 3.0  # outliers' scale over the noise's: at first, and least
MOST_OUTLIERS = 0.2  # a larger share is part of the noise
LUMP, LUMP_OUTLIERS = 0.25, 0.02  # if one value has this share of rows, only that may be outliers
SUSPICIOUS_Z = 2.5  # of a screening test, from which a richer model is worth fitting
SPREAD_FUNCTIONS = (96, 400, 600)  # for the log of the noise's size, which samples say little about
REWEIGHTINGS, SETTLED = 5, 0.02  # rounds at most, and the mean change in weights that ends them
STEEPEST_NOISE = 12  # fall in power over an octave; 4 for autoregressions, 8 for moving averages

# Fine-scale noise. Its alpha is near an autoregression's, 0.5, and below that of most answers.
FINE_NOISE = SeriesLaw((0.3, 2.0), (0.006, 1.2), (0.25, 0.8), 0.3, most_amplitude=(10, 10, 10))
FINE_NOISE_SMOOTHEST = 1.7  # above that floor, which moving averages come near
SMOOTH_NOISE_EXCESS = (1.0, 1.2)  # in its place, beside features or cycles: any regularity at all
# Slower variation is the answer's. The limit is 8 spacings of the data, within these shares.
FINE_NOISE_STEPS, FINE_NOISE_LONGEST = 8, (0.03, 0.1)
FINE_NOISE_FUNCTIONS = (900, 26, 8)  # across the data on each axis: what a dense factor affords

# Cycles
CYCLE_AMPLITUDE = (0.4, 1.5)  # of the first harmonic's coefficients
CYCLE_DECAY = (2.5, 0.8)  # the power of h by which harmonics fade: 1 for a sawtooth
CYCLE_DRIFT = (0.03, 2.0)  # relative to the steady shape: most cycles keep theirs, and some do not
CYCLE_LOG_ODDS = -2.0  # of one that was not asked for, whose frequency is uniform in its log
LEAST_REPEATS = 2.5  # fewer are a trend
CYCLE_SURPRISE = 4.0  # nats beyond the highest line that noise would give
CYCLE_SHARE = 0.4  # of the variance, which marks a cycle too slow to have neighbours
HARMONIC_PROMINENCE = 7.0  # over its neighbours, which noise reaches about once in a hundred
MOST_CYCLES, MOST_HARMONICS, MOST_CYCLE_FUNCTIONS = 4, 48, 240  # each costs a sum over the rows

# Local features
FEATURE_ODDS = 0.7  # the prior ratio for one more
# A Pólya urn's first weights, so that a signal's features tend to be of one kind.
FEATURE_KINDS = {
    **{"jump": 0.8, "kink": 0.5, "ramp": 0.2, "decay": 0.2},
    **{"bump": 0.5, "cusp": 0.3, "burst": 0.3, "spike": 0.2},
}
# The sd of a height, or of a change of slope across the range: its median, and the logistic scale
# of its log.
FEATURE_SIZE, KINK_SIZE = (1.2, 0.6), (15.0, 0.8)
WIDEST_FEATURE = 0.08  # of the range; the series does better beyond
MOST_FEATURES = 96  # each proposal costs the square of their number
FEATURE_CELLS = 4096  # into which more samples are pooled, when features are placed
JUMP_PROMINENCE = 7.5  # times the median change between cells, which is 5 sds of their noise
FEATURE_SUSPICION = 0.5  # log odds of one feature, from which they are worth a search
SURE_FEATURES = 6.0  # nats of evidence for each, beyond which they are not correlated noise
FEATURE_ROUNDS, FEATURE_STEPS = 6, 250  # of that search, and its proposals for each feature
FEATURE_SEEDINGS = 4  # greedy passes that start it, each of which finds features 6 times fainter
BURST_HANDICAP = 2.0  # nats in those passes, for a burst's two further parameters
UNEVEN_ROUGHNESS = 0.7  # of `uneven`'s measure times √freedom, which stationary series stay under
CHASING_FREEDOM = 100  # of such an uneven series, which lone outliers would not call for
FEATURE_THINNING = 2  # proposals for each feature between draws

# ---- Groups

# Vague, from far below what any data could show to groups that hardly overlap.
DEPARTURE_SERIES = SeriesLaw((0.15, 1.6), (0.3, 0.7), (2.0, 0.7))
DEPARTURE_ALPHA = 3.0  # near what single fits learn
DEPARTURE_RATIO = (0.08, 1.8)  # of a level's or another term's departures to its own prior sd
# One odd group must not be shrunk as the rest are. These are factors on a group's departures, with
# their log odds: a law with about Cauchy's tails, whose most probable entry is taken.
ODD_GROUPS = ((1, 0.0), (3, -1.5), (9, -2.5), (27, -3.5), (81, -4.5))
GROUP_REVISIONS = 3  # of those factors, which seldom change twice
UNRELATED_LOG_ODDS = -4.0  # of a model for each group alone, which gains only if they differ widely
UNRELATED_NATS = 3  # for each group, that their differences gain, from which that is worth trying
CORRELATED_GROUPS = 0.3  # share of the rows that show correlated noise, from which all may have it
LEAST_ALONE = 8  # rows, with fewer than which a group has no model of its own
MOST_GROUP_FUNCTIONS = (1024, 2**13, 2**13)  # since every group has a copy of each

# ---- The search over models

WIDEST_MARGIN = 1 / 4  # of a box on each side, so that the cosines' reflection is out of reach
UNINFORMED = (0.03, 0.4, 0.5)  # ρ sd² at the top frequency of a large enough basis
MOST_FUNCTIONS = (1024, 2**17, 2**15)  # beyond which chains would be slow for little gain
QUADRATURE_NATS = (0.1, 0.5, 0.6)  # that a finer rule may change the log-likelihood across draws
REFINEMENT = (2, 1.5, 1.25)  # from one rule to the next on each axis: about twice the nodes
MOST_NODES = (2**13, 2**21, 2**22)  # eight for each of the most functions, or more
MOST_GENERATIONS = 10  # resizings, which can take any first basis to its limit
MOST_REVISIONS = 8  # of the averages over recording cells, which settle in two or three
MOST_WAVES = 3  # restarts from a cycle that a smooth start took for noise
WAVE_PROMINENCE = 15  # of a cycle's power over its neighbours', which edges and clusters raise too
CONTENDER = 4  # nats behind the best candidate at which another's weight is under 7%
TEMPERATURE = 1.5  # each evidence is approximate, so their differences are not taken at face value
NEGLIGIBLE_GAIN = 0.08  # nats of log evidence: under half a standard deviation of φ

# ---- Sampling

DRAWS = 1000  # which put the end of a 95% band within a tenth of a standard deviation
CHAINS = 4
LEAST_WEIGHT = 0.04  # of a node that is worth chains of its own
ACCEPTANCE = 0.82  # near the least cost of an independent draw
GOOD_RHAT = 1.01  # as Vehtari et al. (2021) advise
CHANCE_RHAT = 24  # over draws · chains^¾, what R-hat − 1 can reach in short chains that mix well
RARE_DIVERGENCES = 0.01  # share of trajectories; more suggest a region that the chains miss
MOST_HALVINGS = 3  # of the step size, if the first draws diverge more often than that
FIRST_RUN, LONGEST_RUN = 450, 12000  # transitions in each chain, before and after looking at R-hat

# A user's own likelihood, of which only values and gradients are known.
MODE_NATS = 0.05  # short of the mode; a chain's acceptance does not notice so little
MODE_STEPS, MODE_ROUNDS = 150, 30  # of L-BFGS between measurements of the curvature, and of those
SECANT_STEP = 0.1  # posterior standard deviations: enough to step over kinks and rounding errors
SECANT_RANK = 256  # directions in a preconditioner, beyond which it would cost more than a gradient
SECANT_REMAINDER = 0.5  # sum of the squared errors of the curvature that one step still absorbs
ADAPTATIONS, ADAPTATION_DRAWS = 10, 60  # most refits to warm-up draws, and more draws for each
ADAPTATION_RATIO = 1.35  # of standard deviations, below which a refit would mostly follow noise
ADAPTATION_RIDGE = 0.1  # keeps the present variance in directions that few draws have explored

# Priors that are not Gaussian, or have laws for their parameters. These only shape proposals.
PROPAGATION_ROUNDS, PROPAGATION_SWEEPS = 6, 4  # most expansions of the likelihood; updates on each
PROPAGATION_DAMPING = 0.7  # correlated coefficients overshoot if all take their full step at once
PROPAGATION_MISS = 0.3  # in a marginal's mean, in sds, or its log variance, which a chain absorbs
TRANSPORT_CELLS = (40, 160)  # of each coefficient's spline; the first suits any smooth law
TRANSPORT_MISFIT = 0.5  # variance of the splines' error, beyond which a quarter of proposals fail
MISSED_TAIL = 1e-3  # mass beyond 30 sds of a parabola, that a chain must be able to reach
HARMLESS_BEND = 0.1  # curvature that a map may add, of the normal's own, and stay as it is
HYPERPARAMETER_CELLS = (128, 64)  # on each axis of the grid of proposals, for one and for two
HYPERPARAMETER_ROUNDS = 3  # of expanding the likelihood where the hyperparameters were last best
HIERARCHICAL_STEPS = 3  # at least; fewer are accepted on average, but stick in a long tail
OPAQUE_HEAD = 512  # coefficients whose correlations cost about as much as a call into Python
DIFFERENCE_STEP = 0.003  # posterior sds: above single precision's noise, below any change of curve

# Pixels are summed together if a covariate's effect, off by one posterior sd, would change θ
# between them by less than this. The relative error of their sum is about a 24th of its square.
PIXEL_SPREAD = 0.03

# Integrals, extremes and roots treat each draw as a polynomial on cells. In 1, 2 and 3 dimensions:
CALCULUS_NODES = (16, 12, 8)  # on each axis of a cell
CALCULUS_PANELS = (16, 4, 3)  # across the view at first, so that no narrow peak goes unseen
CALCULUS_MOST_PANELS = (4096, 40, 7)  # added to those, which bounds the cost of a rough function
CALCULUS_TOLERANCE = (1e-6, 1e-4, 1e-2)  # of the last coefficients; single precision leaves 1e-7
CALCULUS_LINES = (1, 12, 24)  # through the box, along which an axis is judged
CALCULUS_DRAWS = 32  # by which it is judged, since all draws are about equally rough
