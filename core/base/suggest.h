/* Finds the name that someone meant to type. */
#ifndef KILN_CORE_BASE_SUGGEST_H
#define KILN_CORE_BASE_SUGGEST_H

#include "core/base/util.h"

/* Start with only `typed` set, then offer each valid name. Both must outlive the suggestion. */
struct kiln_suggestion {
    const char *typed;
    const char *nearest; /* NULL while no name is near enough */
    size_t distance;
    char names[200]; /* all that were offered, as far as they fit */
    bool has_more;   /* some names did not fit */
    char advice[256];
};

void kiln_suggestion_offer(struct kiln_suggestion *suggestion, const char *name);

/* A sentence: "Did you mean 'width'?", or else the list of names. The suggestion owns it. */
const char *kiln_suggestion_advice(struct kiln_suggestion *suggestion);

#endif
