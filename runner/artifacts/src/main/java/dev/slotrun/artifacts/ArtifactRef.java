package dev.slotrun.artifacts;

import dev.slotrun.artifacts.internal.model.Ids;
import dev.slotrun.artifacts.internal.model.Refusals;
import dev.slotrun.staging.PlainPaths;

/**
 * Names an artifact.
 *
 * @param version 1 or more, or {@link #NEWEST}
 */
public record ArtifactRef(String id, int version) {
    public static final int NEWEST = 0;

    /** Throws {@link ArtifactException} for a malformed id or version. */
    public ArtifactRef {
        Ids.requireWellFormed(id);
        if (version < 0) {
            throw badVersion(id, Integer.toString(version));
        }
    }

    /** Reads {@code id} or {@code id:version}. */
    public static ArtifactRef parse(String text) {
        int colon = text.lastIndexOf(':');
        boolean partOfId = Ids.isLocal(text) && !text.substring(colon + 1).matches("[0-9]+");
        return colon < 0 || partOfId
                ? new ArtifactRef(text, NEWEST)
                : parse(text.substring(0, colon), text.substring(colon + 1));
    }

    /** Reads a version that was given apart from its id. */
    public static ArtifactRef parse(String id, String version) {
        if (!version.matches("[1-9][0-9]{0,8}")) {
            throw badVersion(id, version);
        }
        return new ArtifactRef(id, Integer.parseInt(version));
    }

    public boolean isPinned() {
        return version != NEWEST;
    }

    /** The form that {@link #parse(String)} reads. */
    @Override
    public String toString() {
        return isPinned() ? id + ":" + version : id;
    }

    private static ArtifactException badVersion(String id, String version) {
        return Refusals.invalid(
                "the version %s of artifact %s is not a whole number from 1; leave it out for the newest"
                        .formatted(PlainPaths.quote(version), PlainPaths.quote(id)));
    }
}
