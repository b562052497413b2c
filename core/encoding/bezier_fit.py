"""Fits one cubic Bezier segment between each of many pairs of samples.

With u the curve's parameter, which by default is the fraction of the duration, a segment is

    start + change * u + offsets[0] * 3u(1 - u)² + offsets[1] * 3u²(1 - u)
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arithmetic.fixed import BITS, ONE, count_excess_bits, div, mul
from ..batching.ragged_layout import RaggedLayout, make_indices
from ..curves.evaluation import UNIFORM_HANDLE_SHARE, choose_multiplier, solve_bezier_parameter
from ..model.arrays import IndexArray, IntArray, MaskArray, Q30Array
from .fit_targets import FitTarget

ITERATION_COUNT = 3  # each after the first weighs the samples by their last error
WEIGHT_BITS = 26  # a segment's weights add up to this power of two
RIDGE = ONE >> 18  # keeps the first guess where the samples do not determine a handle
MAX_RESIDUAL = 16 * ONE


# Handle shares that are tried on a segment that narrowly misses, as (2, option).
ALTERNATIVE_SHARES = np.array(((3, 5, 3, 5), (5, 3, 3, 5)), np.int64) * (ONE // 12)
NEAR_MISS_FACTOR = 4  # of the squared error


class SegmentFit(NamedTuple):
    shares: Q30Array  # (2, segment): the fraction of the duration that each handle spans
    offsets: Q30Array  # (2, channel, segment): each handle's distance from the straight line
    is_within_tolerance: MaskArray
    max_squared_errors: IntArray  # at the samples


@dataclass(frozen=True)
class BezierFitter:
    target: FitTarget
    squared_limits: IntArray  # from `FitTarget.compute_squared_limits`
    is_moving: MaskArray  # (channel, track): the other channels keep straight handles

    def fit_segments(self, starts: IndexArray, ends: IndexArray, shares: Q30Array) -> SegmentFit:
        """Fit with `shares`, or with others that succeed. No result depends on another segment."""
        fit = self._fit_offsets(starts, ends, shares)
        is_near = fit.max_squared_errors <= NEAR_MISS_FACTOR * self.squared_limits[starts]
        missed = np.flatnonzero(is_near & ~fit.is_within_tolerance)
        if missed.size:
            repeated = np.tile(missed, ALTERNATIVE_SHARES.shape[1])
            retry = self._fit_offsets(
                starts[repeated], ends[repeated], ALTERNATIVE_SHARES.repeat(missed.size, axis=1)
            )
            successes = np.flatnonzero(retry.is_within_tolerance)
            segments, first_successes = np.unique(repeated[successes], return_index=True)
            for column, retried in zip(fit, retry):
                column[..., segments] = retried[..., successes[first_successes]]
        return fit

    def _fit_offsets(self, starts: IndexArray, ends: IndexArray, shares: Q30Array) -> SegmentFit:
        """Solve by reweighted least squares."""
        target = self.target
        # A segment has a row for each inner sample, and for its first and last midpoints.
        layout = RaggedLayout.from_lengths(ends - starts + 1)
        expand, first_rows = layout.repeat_per_row, layout.first_rows
        rows = make_indices(layout.row_count) + expand(starts - first_rows)
        rows[first_rows] += target.sample_count
        rows[layout.last_rows] += target.sample_count - 1
        is_sample = rows < target.sample_count

        start_times, start_values = target.times[starts], target.values[:, starts]
        durations, changes = target.times[ends] - start_times, target.values[:, ends] - start_values
        shifts = count_excess_bits(durations) if durations.max() >> 32 else np.zeros_like(starts)
        u = div(
            target.times[rows] - expand(start_times) >> expand(shifts), expand(durations >> shifts)
        )
        if (is_nonuniform := (shares != UNIFORM_HANDLE_SHARE).any(axis=0)).any():
            points = np.flatnonzero(expand(is_nonuniform))
            outgoing, incoming = expand(shares)[:, points]
            u[points] = solve_bezier_parameter(outgoing, incoming, u[points])
        basis = mul(3 * mul(u, ONE - u), np.stack((ONE - u, u)))
        line = expand(start_values) + choose_multiplier(abs(changes))(expand(changes), u)

        def evaluate_curves(offsets: Q30Array) -> Q30Array:
            if abs(offsets).max() < 7 * ONE:
                return line + (
                    expand(offsets[0]) * basis[0] + expand(offsets[1]) * basis[1] >> BITS
                )
            high, low = expand(offsets >> BITS), expand(offsets & ONE - 1)
            return line + (high * basis[:, None]).sum(0) + ((low * basis[:, None]).sum(0) >> BITS)

        is_moving = self.is_moving[:, target.layout.sequence_indices[starts]]
        offsets, weights = (
            target.estimate_offsets(starts, ends) * is_moving,
            is_sample << np.int64(0),
        )
        for iteration in range(ITERATION_COUNT):
            residuals = target.compute_residuals(evaluate_curves(offsets), rows)
            residuals = np.minimum(np.maximum(residuals, -MAX_RESIDUAL), MAX_RESIDUAL)
            if iteration:
                weights = weights * (np.minimum(abs(residuals).sum(axis=0), ONE) + 64) >> 6
            totals = expand(np.maximum(np.add.reduceat(weights, first_rows), 1))
            weights = weights // ((totals >> 36) + 1)
            totals = totals // ((totals >> 36) + 1)
            weights = (weights << WEIGHT_BITS) // totals
            offsets = offsets + _solve_least_squares(layout, basis, weights, residuals) * is_moving

        errors = target.measure_squared_errors(evaluate_curves(offsets), rows)
        return SegmentFit(
            shares,
            offsets,
            ~layout.reduce_any(errors > self.squared_limits[rows]),
            np.maximum.reduceat(errors * is_sample, first_rows),
        )


def _solve_least_squares(
    layout: RaggedLayout, basis: Q30Array, weights: IntArray, residuals: Q30Array
) -> Q30Array:
    """Return the (2, channel, segment) multiples of `basis` that best match `residuals`."""
    weighted = basis * weights >> BITS

    def sum_products(columns: Q30Array) -> Q30Array:
        return (
            np.add.reduceat(weighted[:, None] * columns, layout.first_rows, axis=-1) >> WEIGHT_BITS
        )

    ((a, b), (c, d)), (first, second) = sum_products(basis), sum_products(residuals)
    a, d = a + RIDGE, d + RIDGE
    determinant = np.maximum(a * d - b * c >> BITS, 1)
    solution = np.stack((d * first - b * second, a * second - c * first)) // determinant
    return np.minimum(np.maximum(solution, -16 * MAX_RESIDUAL), 16 * MAX_RESIDUAL)
