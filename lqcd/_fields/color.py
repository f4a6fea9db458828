"""Colour vectors."""

from lqcd._fields.vector import VectorField


class ColorField(VectorField):
    """Colour vectors of shape (*batch, t, z, y, x, 3), on all sites or on those of one parity.

    Like a SpinorField, it can be changed in place.
    """

    _site_shape = (3,)
