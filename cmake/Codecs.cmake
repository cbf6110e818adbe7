# The libraries behind core/codecs. JPEG, PNG and npy are always built. Each other format has an
# option KILN_<NAME>: AUTO builds it if its library is installed, ON requires that, OFF leaves it out.
#
# Defines the target kiln_codec_libraries, and KILN_CODECS_LEFT_OUT: patterns of sources to skip.
add_library(kiln_codec_libraries INTERFACE)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libjpeg libpng libdeflate zlib lcms2 libexif expat)
target_link_libraries(kiln_codec_libraries INTERFACE PkgConfig::CODECS m)

# Every device gives libjpeg-turbo's pixels, and other libjpegs upsample in other ways.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_INCLUDES ${CODECS_INCLUDE_DIRS})
check_symbol_exists(LIBJPEG_TURBO_VERSION_NUMBER jconfig.h KILN_JPEG_IS_TURBO)
unset(CMAKE_REQUIRED_INCLUDES)
if(NOT KILN_JPEG_IS_TURBO OR CODECS_libjpeg_VERSION VERSION_LESS 2.1)
  message(FATAL_ERROR "Kiln needs libjpeg-turbo 2.1 or later, but found another libjpeg, of version "
                      "${CODECS_libjpeg_VERSION}. Install it, or put it first in PKG_CONFIG_PATH, "
                      "and configure a fresh build folder.")
endif()

function(kiln_optional_codec name sources needs found)
  set(KILN_${name} AUTO CACHE STRING "Build the ${name} codec: AUTO, ON or OFF")
  set_property(CACHE KILN_${name} PROPERTY STRINGS AUTO ON OFF)
  if(KILN_${name} AND found)
    target_compile_definitions(kiln_codec_libraries INTERFACE KILN_HAVE_${name})
    target_link_libraries(kiln_codec_libraries INTERFACE ${ARGN})
    return()
  endif()
  if(NOT KILN_${name})
    message(STATUS "${name} codec: left out, as KILN_${name} is off")
  elseif(KILN_${name} STREQUAL "AUTO")
    message(STATUS "${name} codec: left out, as it needs ${needs}")
  else()
    message(FATAL_ERROR "KILN_${name} is on, and needs ${needs}")
  endif()
  set(KILN_CODECS_LEFT_OUT ${KILN_CODECS_LEFT_OUT} "^codecs/${sources}" PARENT_SCOPE)
endfunction()

pkg_check_modules(WEBP QUIET IMPORTED_TARGET libwebp libwebpdemux libwebpmux)
pkg_check_modules(TIFF QUIET IMPORTED_TARGET libtiff-4>=4.5) # for error handlers that are not global
pkg_check_modules(HEIF QUIET IMPORTED_TARGET libheif>=1.13) # for heif_init
find_package(GIF 5.1 QUIET)

kiln_optional_codec(WEBP webp/ "libwebp-dev" "${WEBP_FOUND}" PkgConfig::WEBP)
kiln_optional_codec(TIFF tiff/ "libtiff-dev 4.5 or later" "${TIFF_FOUND}" PkgConfig::TIFF)
kiln_optional_codec(HEIF heif/heif.c "libheif-dev 1.13 or later" "${HEIF_FOUND}" PkgConfig::HEIF)
kiln_optional_codec(GIF gif.c "libgif-dev" "${GIF_FOUND}" GIF::GIF)
kiln_optional_codec(BMP bmp.c "no library" TRUE)
