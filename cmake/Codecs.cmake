# The libraries behind core/codecs. JPEG, PNG and npy are always built. Each other format has an
# option KILN_<NAME>: AUTO builds it if its library is installed, ON requires that, OFF leaves it out.
#
# Defines the target kiln_codec_libraries, and KILN_CODECS_LEFT_OUT: patterns of sources to skip.
# loaded-libraries.txt, in the build folder, lists the libraries that are opened at run time.
add_library(kiln_codec_libraries INTERFACE)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libjpeg libdeflate zlib lcms2 libexif expat)
target_link_libraries(kiln_codec_libraries INTERFACE PkgConfig::CODECS m)
find_library(UNISTRING_LIBRARY unistring REQUIRED) # it has no pkg-config file
target_link_libraries(kiln_codec_libraries INTERFACE ${UNISTRING_LIBRARY})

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
    set(KILN_HAVE_${name} TRUE PARENT_SCOPE)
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

# Gives the code a package's headers and KILN_<PREFIX>_SONAME, for core/base/library.h to open it.
function(kiln_loaded_library prefix)
  list(GET ${prefix}_LINK_LIBRARIES 0 file)
  execute_process(COMMAND "${CMAKE_OBJDUMP}" -p "${file}" OUTPUT_VARIABLE headers
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE ".*SONAME +([^\n]+).*" "\\1" soname "${headers}")
  target_compile_definitions(kiln_codec_libraries INTERFACE KILN_${prefix}_SONAME="${soname}")
  target_include_directories(kiln_codec_libraries SYSTEM INTERFACE ${${prefix}_INCLUDE_DIRS})
  get_filename_component(folder "${file}" DIRECTORY)
  set_property(GLOBAL APPEND PROPERTY KILN_LOADED_LIBRARIES "${folder}/${soname}")
endfunction()

pkg_check_modules(WEBP QUIET IMPORTED_TARGET libwebp libwebpdemux libwebpmux)
pkg_check_modules(TIFF QUIET IMPORTED_TARGET libtiff-4>=4.5) # for error handlers that are not global
pkg_check_modules(HEIF QUIET libheif>=1.13) # for heif_init
pkg_check_modules(AVIF QUIET libavif>=0.11)
pkg_check_modules(JXL QUIET libjxl>=0.7)
pkg_check_modules(SVG QUIET librsvg-2.0>=2.52)
pkg_check_modules(PANGO QUIET pangocairo pangoft2)
find_package(GIF 5.1 QUIET)

kiln_optional_codec(WEBP webp/ "libwebp-dev" "${WEBP_FOUND}" PkgConfig::WEBP)
kiln_optional_codec(TIFF tiff/ "libtiff-dev 4.5 or later" "${TIFF_FOUND}" PkgConfig::TIFF)
kiln_optional_codec(HEIF heif/heic.c "libheif-dev 1.13 or later" "${HEIF_FOUND}")
kiln_optional_codec(AVIF avif/ "libavif-dev 0.11 or later" "${AVIF_FOUND}")
kiln_optional_codec(JXL jxl/ "libjxl-dev 0.7 or later" "${JXL_FOUND}")
kiln_optional_codec(PANGO fonts.c "libpango1.0-dev" "${PANGO_FOUND}")
if(NOT KILN_HAVE_PANGO)
  set(SVG_FOUND FALSE)
endif()
kiln_optional_codec(SVG svg/svg.c "librsvg2-dev 2.52 or later, and Pango" "${SVG_FOUND}")
kiln_optional_codec(GIF gif/ "libgif-dev" "${GIF_FOUND}" GIF::GIF)
kiln_optional_codec(BMP bmp.c "no library" TRUE)
kiln_optional_codec(PNM pnm.c "no library" TRUE)
kiln_optional_codec(ICO ico.c "no library" TRUE)

foreach(name IN ITEMS HEIF AVIF JXL SVG PANGO)
  if(KILN_HAVE_${name})
    kiln_loaded_library(${name})
  endif()
endforeach()
get_property(loaded GLOBAL PROPERTY KILN_LOADED_LIBRARIES)
list(TRANSFORM loaded APPEND "\n")
file(WRITE "${PROJECT_BINARY_DIR}/loaded-libraries.txt" "" ${loaded})

if(KILN_HAVE_PANGO) # see core/codecs/fonts.h
  target_link_options(kiln_codec_libraries INTERFACE LINKER:--export-dynamic-symbol=FT_New_Face
                      LINKER:--export-dynamic-symbol=hb_blob_create_from_file)
endif()
