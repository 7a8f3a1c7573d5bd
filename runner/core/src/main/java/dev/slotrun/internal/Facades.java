package dev.slotrun.internal;

/** Opens a {@link Facade}. As a method of that, this would show in the API. */
public final class Facades {
    private Facades() {}

    public static <T> T inner(Facade<T> facade) {
        return facade.inner;
    }
}
