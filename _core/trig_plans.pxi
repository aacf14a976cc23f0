# Real trigonometric sums of any period.

cdef class TrigPlan(AxisPlan):
    """y_p = Re sum_f X_f exp(2 pi i f (p + shift / 4) / period), at the `positions` p.

    X_0 = c_0, and X_f is sqrt(2) c_f, or if `paired`, sqrt(2) (c_2f-1 - i c_2f). Each is then
    multiplied by scales[f] and by i^quarters. The positions are by default a whole period. If
    `folded`, they count in the order 0, period - 1, 1, period - 2, ...
    """

    def __cinit__(
        self, Py_ssize_t period, Py_ssize_t modes, bint paired, int shift=0, bint folded=False,
        positions=None, scales=None, int quarters=0,
    ):
        cdef Series* series = &self.series
        # With an even period, even and odd positions are the two parts of one complex transform.
        cdef Py_ssize_t points = period if period % 2 else period // 2
        if period < 1 or shift < 0 or quarters < 0:
            raise ValueError("period must be positive, and shift and quarters at least 0")
        self.measure(modes, period if positions is None else len(positions), 2 * points)
        self.shift, self.quarters = shift, quarters
        series.period, series.paired, series.folded = period, paired, folded
        series.frequencies = modes // 2 + 1 if paired else modes
        if scales is not None:
            self.scales = np.array(scales, float)
            check_shape("scales", self.scales.shape, (series.frequencies,))
        if positions is not None:
            self.positions = unfolded(np.mod(positions, period), period, folded).astype(np.intc)

        self.trig.points, self.trig.fft.points = points, lane_length(points)
        self.axis.trig, self.axis.room = &self.trig, 2 * self.trig.fft.points + 1
        self.single.series = series
        chirped = shape_split(&series.fft, points, period // 2 + period % 2)
        series.real = padded(points) + 2 * PAD
        series.imaginary = padded(series.fft.inputs if chirped else points) + 2 * PAD
        self.single.work = PAD + series.real + series.imaginary + max(
            2 * padded(max(series.frequencies, period // 2 + 1)) + 5 * PAD,
            padded(2 * loops.lanes * series.fft.columns.points) + tiles_size(&series.fft),
        )

    cdef int build_tables(self, bint single) except -1:
        return self.build_single() if single else self.build_lanes()

    cdef int build_single(self) except -1:
        cdef Series* series = &self.series
        cdef Py_ssize_t period = series.period
        build_split(self, &series.fft)
        series.gains = build_phases(
            self, series.frequencies, False, self.shift, self.quarters * period, 4 * period,
            M_SQRT2 if period % 2 else M_SQRT2 / 2,
        )
        if period % 2 == 0:
            series.halving = build_phases(self, period // 2 + 1, False, 4, period, 4 * period)
        if self.scales is not None:
            series.scales = <double*>self.copy(self.scales, float)
        if self.positions is not None:
            series.positions = <int*>self.copy(self.positions, np.intc)
        return 0

    cdef int build_lanes(self) except -1:
        cdef Trig* trig = &self.trig
        cdef Py_ssize_t period = self.series.period, points = trig.points, length = trig.fft.points
        index = np.arange(self.axis.modes)
        frequencies = (index + 1) // 2 if self.series.paired else index
        quarters = self.quarters - (index % 2 == 0) * (index > 0) * self.series.paired
        gains = roots(self.shift * frequencies + period * quarters, 4 * period)
        gains *= np.where(index, M_SQRT2, 1)
        if self.scales is not None:
            gains *= self.scales[frequencies]

        # Each coefficient contributes at plus and minus its frequency.
        signed = np.multiply.outer(frequencies, [1, -1])
        bins, shares = signed % points, np.column_stack([gains, np.conj(gains)]) / 2
        if period % 2 == 0:
            shares *= 1 + 1j * roots(signed, period)
        build_fft(self, &trig.fft, length)
        rows = np.asarray(<int[:length]><int*>trig.fft.order)
        if length > points:
            chirp = roots(np.arange(points) ** 2, 2 * points)
            shares *= chirp[bins]
            trig.chirp = <double*>self.copy(chirp, complex)
            trig.kernel = <double*>self.copy(lane_kernel(points, rows), complex)
            rows = np.arange(points)
        shares = np.where(bins[:, :1] > bins[:, 1:], shares[:, ::-1], shares)
        alone = bins[:, 0] == bins[:, 1]
        shares[alone] = shares[alone].sum(axis=1, keepdims=True) * [1, 0]
        lower = bins.min(axis=1)
        order = np.argsort(lower, kind="stable")
        starts = np.searchsorted(lower[order], np.arange(points // 2 + 2))
        trig.starts = <int*>self.copy(starts, np.intc)
        trig.sources = <int*>self.copy(order, np.intc)
        trig.gains = <double*>self.copy(shares[order], complex)

        positions = self.positions
        if positions is None:
            positions = unfolded(np.arange(period), period, self.series.folded)
        outputs, part = np.divmod(positions, period // points)
        return self.place(2 * rows[outputs] + part)


cdef unfolded(positions, Py_ssize_t period, bint folded):
    if not folded:
        return positions
    return np.where(positions % 2, period - 1 - positions // 2, positions // 2)


cdef roots(numerators, Py_ssize_t denominator):
    """exp(2 pi i numerators / denominator), from angles that are reduced exactly."""
    half = denominator // 2
    return np.exp(2j * M_PI / denominator * ((numerators + half) % denominator - half))


cdef lane_kernel(Py_ssize_t points, rows):
    """The spectrum of Bluestein's chirp, in the order in which the FFT leaves its output."""
    chirp, kernel = np.zeros((2, len(rows)), complex)
    cdef double[::1] parts = chirp.view(float)
    conjugate_chirp(&parts[0], 2, 1, points, points, len(rows))
    kernel[rows] = np.fft.ifft(chirp, norm="forward")
    return kernel
