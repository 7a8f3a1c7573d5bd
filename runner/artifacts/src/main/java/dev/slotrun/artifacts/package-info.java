/**
 * Versioned file trees for steps. Start at {@link dev.slotrun.artifacts.ArtifactStore}.
 *
 * <p>All of this runs as the service. A step never sees the store, only copies of its files.
 */
package dev.slotrun.artifacts;
