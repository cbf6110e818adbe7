/* A look at a TIFF's directories before libtiff gets them. It copies the value of every tag, and
 * thousands of tags can point at the same megabytes. */
#include "core/codecs/tiff/tiff.h"

enum {
    TAG_PHOTOSHOP_LAYERS = 37724
};

struct walker {
    struct kiln_span file;
    bool big_endian;
    uint32_t word_bytes;  /* of an offset: 8 in BigTIFF */
    uint32_t count_bytes; /* of a directory's count of entries */
    uint32_t entry_bytes;
};

struct page_chain {
    uint32_t pages;
    uint64_t last; /* the offset of the last one's directory */
    bool is_cut;   /* it leads to a directory that the file does not hold whole */
};

/* Zero beyond the file. */
static uint64_t load(const struct walker *walker, uint64_t offset, uint32_t bytes)
{
    struct kiln_span rest = kiln_span_after(walker->file, offset);
    uint64_t value = 0;
    for (uint32_t i = 0; i < bytes && rest.size >= bytes; i++)
        value = value << 8 | rest.data[walker->big_endian ? i : bytes - 1 - i];
    return value;
}

/* Zero unless the entries lie inside the file. */
static uint64_t count_entries(const struct walker *walker, uint64_t directory)
{
    uint64_t count = load(walker, directory, walker->count_bytes);
    bool fits = count <= kiln_span_after(walker->file, directory).size / walker->entry_bytes;
    return directory != 0 && fits ? count : 0;
}

static enum kiln_status check_tags(const struct walker *walker, uint64_t directory,
                                   struct kiln_error *err)
{
    uint64_t count = count_entries(walker, directory);
    if (count == 0)
        return kiln_fail_cut_off(err, KILN_FORMAT_TIFF);
    uint64_t total_bytes = 0;
    bool is_raw = KILN_SPAN_HAS(walker->file, 8, "CR\x02");
    bool is_preview = false;
    bool has_children = false;
    for (uint64_t i = 0; i < KILN_MIN(count, KILN_MAX_METADATA_BLOCKS); i++) {
        uint64_t entry = directory + walker->count_bytes + i * walker->entry_bytes;
        uint64_t tag = load(walker, entry, 2);
        uint32_t value_bytes = (uint32_t)TIFFDataWidth((TIFFDataType)load(walker, entry + 2, 2));
        uint64_t values = load(walker, entry + 4, walker->word_bytes);
        /* libtiff ignores a value that the file cannot hold. Layers are pixels, and come once. */
        if (values <= walker->file.size && tag != TAG_PHOTOSHOP_LAYERS)
            total_bytes += values * value_bytes;
        if (tag == TIFFTAG_SUBFILETYPE)
            is_preview =
                load(walker, entry + 4 + walker->word_bytes, value_bytes) & FILETYPE_REDUCEDIMAGE;
        has_children |= tag == TIFFTAG_SUBIFD;
        is_raw |= tag == TIFFTAG_DNGVERSION;
    }
    /* A raw file's first page is only a thumbnail, so decoding it would mislead. */
    if (is_raw || (is_preview && has_children))
        return kiln_fail_unsupported(err, "a camera raw file (such as DNG, CR2, NEF or ARW)");
    return kiln_check_metadata(total_bytes, count, err);
}

/* The FILETYPE_* bits. Tags come in the order of their numbers, and this is the first. */
static uint64_t kind_of(const struct walker *walker, uint64_t directory)
{
    uint64_t entry = directory + walker->count_bytes;
    if (load(walker, entry, 2) != TIFFTAG_SUBFILETYPE)
        return 0;
    uint32_t value_bytes = (uint32_t)TIFFDataWidth((TIFFDataType)load(walker, entry + 2, 2));
    return load(walker, entry + 4 + walker->word_bytes, value_bytes);
}

static bool is_page(const struct walker *walker, uint64_t directory)
{
    uint64_t kind = kind_of(walker, directory);
    return (kind & FILETYPE_PAGE) || !(kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK));
}

static struct walker walker_of(struct kiln_span file)
{
    struct walker walker = {.file = file, .big_endian = KILN_SPAN_HAS(file, 0, "MM")};
    bool is_big = load(&walker, 2, 2) == TIFF_VERSION_BIG;
    walker.word_bytes = is_big ? 8 : 4;
    walker.count_bytes = is_big ? 8 : 2;
    walker.entry_bytes = 4 + 2 * walker.word_bytes;
    return walker;
}

static uint64_t first_directory(const struct walker *walker)
{
    return load(walker, walker->word_bytes, walker->word_bytes);
}

/* Counts up to `most` pages. A chain that loops is found by Brent's method, and is one page. */
static struct page_chain walk_pages(const struct walker *walker, uint32_t most)
{
    uint64_t directory = first_directory(walker);
    struct page_chain chain = {0};
    uint64_t landmark = 0;
    for (uint32_t seen = 0; chain.pages < most && seen < KILN_MAX_FRAMES; seen++) {
        uint64_t count = count_entries(walker, directory);
        if (count == 0) {
            chain.is_cut = directory != 0 &&
                           (kiln_span_after(walker->file, directory).size < walker->count_bytes ||
                            load(walker, directory, walker->count_bytes) > 0);
            break;
        }
        if (directory == landmark)
            return (struct page_chain){1, first_directory(walker)};
        if ((seen & (seen + 1)) == 0)
            landmark = directory;
        if (seen == 0 || is_page(walker, directory)) {
            chain.last = directory;
            chain.pages++;
        }
        directory = load(walker, directory + walker->count_bytes + count * walker->entry_bytes,
                         walker->word_bytes);
    }
    return chain;
}

/* Some writers leave rubbish in a lone picture's link, so that alone is no sign of a lost page. */
uint32_t kiln_tiff_count_pages(struct kiln_span file, bool is_lenient)
{
    struct walker walker = walker_of(file);
    struct page_chain chain = walk_pages(&walker, KILN_MAX_FRAMES);
    bool is_document = chain.pages > 1 || (kind_of(&walker, chain.last) & FILETYPE_PAGE);
    return chain.pages + (chain.is_cut && is_document && !is_lenient);
}

/* libtiff reads the first directory on its way to any other. */
enum kiln_status kiln_tiff_find_page(struct kiln_span file, uint32_t page, uint64_t *directory,
                                     struct kiln_error *err)
{
    struct walker walker = walker_of(file);
    struct page_chain chain = walk_pages(&walker, page + 1);
    if (chain.pages <= page)
        return kiln_fail_cut_off(err, KILN_FORMAT_TIFF);
    *directory = chain.last;
    enum kiln_status status = check_tags(&walker, first_directory(&walker), err);
    return status == KILN_OK && page > 0 ? check_tags(&walker, *directory, err) : status;
}
