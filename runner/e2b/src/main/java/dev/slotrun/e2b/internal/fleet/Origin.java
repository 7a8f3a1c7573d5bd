package dev.slotrun.e2b.internal.fleet;

import dev.slotrun.e2b.E2bSettings;

/** What a sandbox starts from: a template or a snapshot. {@code alias} is a built template's name, or else its id. */
public record Origin(String id, String alias, String image, E2bSettings.Size size, Setup setup) {

    /** Hold the {@link Storage}'s monitor until what was found is in use. */
    public interface Finder {
        /** Throws a 404 if the owner has nothing of that name. */
        Origin find(String owner, String name);

        /** Builds a template of Slotrun's own, if that is the name of one and this is its first use. */
        void prepare(String name);

        /** Hears of each sandbox that was made. */
        void countSpawn(String owner, String id);
    }
}
