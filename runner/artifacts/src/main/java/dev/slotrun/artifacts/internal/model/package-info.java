/** What an artifact is: ids, limits, layouts, and the documents that a version stores. No file is touched here. */
package dev.slotrun.artifacts.internal.model;
