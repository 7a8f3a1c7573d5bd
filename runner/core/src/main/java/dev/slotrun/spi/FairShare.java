package dev.slotrun.spi;

/** How users share the places in which commands run. */
public final class FairShare {
    private FairShare() {}

    /** The last eighth of the places is for users who run nothing, so that one user's hung commands stop no other. */
    public static int placesFor(int places, boolean userRunsSome) {
        return places - (userRunsSome ? places / 8 : 0);
    }
}
