/** Finds and numbers one user's versions, follows their refs, and remembers recent ones. */
package dev.slotrun.artifacts.internal.catalog;
