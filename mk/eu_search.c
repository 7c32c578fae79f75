// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The search trees that elfutils 0.192 calls, but leaves out of its static libraries. They need no
 * lock, as in its default build: no two threads share one of libdw's handles.
 */
#include <search.h>
#include <stddef.h>

struct tree {
	void *root;
};

typedef int compare_fn(const void *, const void *);

void eu_search_tree_init(struct tree *tree);
void eu_search_tree_fini(struct tree *tree, void (*free_key)(void *));
void *eu_tsearch(const void *key, struct tree *tree, compare_fn *compare);
void *eu_tfind(const void *key, struct tree *tree, compare_fn *compare);
void *eu_tdelete(const void *key, struct tree *tree, compare_fn *compare);

void eu_search_tree_init(struct tree *tree)
{
	tree->root = NULL;
}

void eu_search_tree_fini(struct tree *tree, void (*free_key)(void *))
{
	tdestroy(tree->root, free_key);
	tree->root = NULL;
}

void *eu_tsearch(const void *key, struct tree *tree, compare_fn *compare)
{
	return tsearch(key, &tree->root, compare);
}

void *eu_tfind(const void *key, struct tree *tree, compare_fn *compare)
{
	return tfind(key, &tree->root, compare);
}

void *eu_tdelete(const void *key, struct tree *tree, compare_fn *compare)
{
	return tdelete(key, &tree->root, compare);
}
