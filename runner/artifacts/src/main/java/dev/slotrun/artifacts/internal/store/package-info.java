/** The storage in a folder, and how one user's blobs and documents are put into a storage and pruned. */
package dev.slotrun.artifacts.internal.store;
