"""Mean-curvature flow as it is written on paper: dense solves, 27-point stencils, float64."""

import numpy as np
from scipy import ndimage

VALUE, FIRST, SECOND = np.array([1, 4, 1]) / 6, np.array([-1, 0, 1]) / 2, np.array([1.0, -2, 1])


def along(array, weights, axis):
    return ndimage.correlate1d(array, weights, axis, mode="reflect")


def coefficients(values):
    for axis, length in enumerate(values.shape):
        inverse = np.linalg.inv(along(np.eye(length), VALUE, 0))
        values = np.moveaxis(np.tensordot(inverse, values, (1, axis)), 0, axis)
    return values


def speed(values, h, scheme, epsilon):
    spline = coefficients(values)

    def derivative(*axes):
        result = spline
        for axis in range(3):
            order = axes.count(axis)
            result = along(result, (VALUE, FIRST, SECOND)[order] / h[axis] ** order, axis)
        return result

    x, y, z = (derivative(axis) for axis in range(3))
    xx, yy, zz = seconds = [derivative(axis, axis) for axis in range(3)]
    if scheme == "fourth-order":
        xx, yy, zz = ((seconds[axis] + along(values, SECOND, axis) / h[axis] ** 2) / 2 for axis in range(3))
    total = xx * (y * y + z * z) + yy * (x * x + z * z) + zz * (x * x + y * y)
    total -= 2 * (derivative(0, 1) * x * y + derivative(1, 2) * y * z + derivative(0, 2) * x * z)
    return (total + 2 / 3 * epsilon**2 * (xx + yy + zz)) / (x * x + y * y + z * z + epsilon**2)


def reference_flow(
    values, steps, dt, spacing=(1, 1, 1), scheme="fourth-order", integrator="rk4", epsilon=1e-4
):
    values = values.astype(np.float64)
    arguments = (np.divide(spacing, min(spacing)), scheme, epsilon * np.ptp(values))
    for _ in range(steps):
        slope = speed(values, *arguments)
        if integrator == "rk4":
            second = speed(values + dt / 2 * slope, *arguments)
            third = speed(values + dt / 2 * second, *arguments)
            slope = (slope + 2 * second + 2 * third + speed(values + dt * third, *arguments)) / 6
        values = values + dt * slope
    return values
