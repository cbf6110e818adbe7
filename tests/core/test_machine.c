#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/machine.h"
#include "support/support.h"

#define NONE UINT64_MAX

struct tree {
    const char *name;
    const char *membership;
    const char *files[6][2];
    struct kiln_cgroup_limits expected;
};

static const struct tree trees[] = {
    {"no cgroups", NULL, {{NULL}}, {NONE, NONE}},
    {"version 2, unlimited",
     "0::/\n",
     {{"cpu.max", "max 100000\n"}, {"memory.max", "max\n"}},
     {NONE, NONE}},
    {"version 2, in a namespace",
     "0::/\n",
     {{"cpu.max", "250000 100000\n"}, {"memory.max", "536870912\n"}},
     {3, 536870912}},
    {"version 2, a fraction of a core", "0::/\n", {{"cpu.max", "1000 100000\n"}}, {1, NONE}},
    {"version 2, under a tighter parent and beside a tighter sibling",
     "0::/pod/a:b\n",
     {{"pod/cpu.max", "200000 100000\n"},
      {"pod/a:b/cpu.max", "800000 100000\n"},
      {"pod/a:b/memory.max", "9000000000\n"},
      {"pod/a:b/memory.high", "8000000000\n"},
      {"pod/other/memory.max", "4096\n"}},
     {2, 8000000000}},
    {"version 1, told the host's path",
     "4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f\n0::/\n",
     {{"memory/memory.limit_in_bytes", "1073741824\n"},
      {"cpu,cpuacct/cpu.cfs_quota_us", "150000\n"},
      {"cpu,cpuacct/cpu.cfs_period_us", "50000\n"}},
     {3, 1073741824}},
    {"version 1, nested",
     "4:memory:/system/kiln\n1:cpu:/system/kiln\nmalformed\n",
     {{"memory/memory.limit_in_bytes", "9223372036854771712\n"},
      {"memory/system/kiln/memory.limit_in_bytes", "268435456\n"},
      {"cpu/system/kiln/cpu.cfs_quota_us", "-1\n"},
      {"cpu/system/kiln/cpu.cfs_period_us", "100000\n"}},
     {NONE, 268435456}},
};

static void write_file(const char *root, const char *name, const char *text)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void the_tightest_limit_wins(void **state)
{
    (void)state;
    for (const struct tree *tree = trees; tree < trees + KILN_COUNT(trees); tree++) {
        char root[] = "/tmp/kiln-cgroup-XXXXXX";
        assert_non_null(mkdtemp(root));
        if (tree->membership)
            write_file(root, "membership", tree->membership);
        for (size_t i = 0; tree->files[i][0]; i++)
            write_file(root, tree->files[i][0], tree->files[i][1]);
        char membership[sizeof root + 16];
        (void)snprintf(membership, sizeof membership, "%s/membership", root);

        struct kiln_cgroup_limits found = kiln_cgroup_limits_read(membership, root);
        assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
        if (found.cores != tree->expected.cores ||
            found.memory_bytes != tree->expected.memory_bytes)
            fail_msg("%s: %llu cores, %llu bytes", tree->name, (unsigned long long)found.cores,
                     (unsigned long long)found.memory_bytes);
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {cmocka_unit_test(the_tightest_limit_wins)};
    return cmocka_run_group_tests_name("machine", cases, NULL, NULL);
}
