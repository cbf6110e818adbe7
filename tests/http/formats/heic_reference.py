"""The pixels of an 8-bit HEIC file: libheif's planes, converted here in floats."""

import ctypes
import ctypes.util

import numpy as np

RGB_SPACE, UNDEFINED = 1, 99
YCBCR_CHANNELS, RGB_CHANNELS = (0, 1, 2), (3, 4, 5)
RED_SHARE, BLUE_SHARE = 0.299, 0.114  # of luma, in BT.601


class Outcome(ctypes.Structure):
    _fields_ = (("code", ctypes.c_int), ("subcode", ctypes.c_int), ("message", ctypes.c_char_p))


def decode_planes(path):
    """Returns three planes, and whether libheif has made them RGB, as its older releases do."""
    heif = ctypes.CDLL(ctypes.util.find_library("heif"))

    def call(name, result, *arguments):
        function = getattr(heif, f"heif_{name}")
        function.restype = result
        value = function(*arguments)
        assert result is not Outcome or value.code == 0, value.message
        return value

    def plane(channel):
        stride = ctypes.c_int()
        samples = ctypes.POINTER(ctypes.c_uint8)
        start = call("image_get_plane_readonly", samples, image, channel, ctypes.byref(stride))
        width, height = (
            call(f"image_get_{side}", ctypes.c_int, image, channel) for side in ("width", "height")
        )
        return np.ctypeslib.as_array(start, (height, stride.value))[:, :width].astype(float)

    context = ctypes.c_void_p(call("context_alloc", ctypes.c_void_p))
    handle, image = ctypes.c_void_p(), ctypes.c_void_p()
    call("context_read_from_file", Outcome, context, bytes(path), None)
    call("context_get_primary_image_handle", Outcome, context, ctypes.byref(handle))
    call("decode_image", Outcome, handle, ctypes.byref(image), UNDEFINED, UNDEFINED, None)
    is_rgb = call("image_get_colorspace", ctypes.c_int, image) == RGB_SPACE
    planes = [plane(channel) for channel in (RGB_CHANNELS if is_rgb else YCBCR_CHANNELS)]
    call("image_release", None, image)
    call("image_handle_release", None, handle)
    call("context_free", None, context)
    return planes, is_rgb


def enlarge(plane, shape):
    """Halved chroma lies midway between two pixels."""
    for axis, size in enumerate(shape):
        if plane.shape[axis] != size:
            centres = 2 * np.arange(plane.shape[axis]) + 0.5
            plane = np.apply_along_axis(
                lambda line, n=size, at=centres: np.interp(np.arange(n), at, line), axis, plane
            )
    return plane


def full_range_bt601(path):
    planes, is_rgb = decode_planes(path)
    if is_rgb:
        return np.dstack(planes)
    luma = planes[0]
    cb, cr = (enlarge(plane, luma.shape) - 128 for plane in planes[1:])
    red = luma + 2 * (1 - RED_SHARE) * cr
    blue = luma + 2 * (1 - BLUE_SHARE) * cb
    green = (luma - RED_SHARE * red - BLUE_SHARE * blue) / (1 - RED_SHARE - BLUE_SHARE)
    return np.dstack([red, green, blue]).clip(0, 255)
