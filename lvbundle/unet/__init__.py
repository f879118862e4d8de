"""Davies 2022: U-Nets in a normalised frame, and a mitral plane from the long axes."""

from lvbundle.unet.method import UNetMethod

__all__ = ["UNetMethod"]
