package dev.slotrun.internal;

/** A type of the API whose machinery Slotrun's own packages reach through {@link Facades}, and a user does not see. */
public abstract class Facade<T> {
    protected final T inner;

    protected Facade(T inner) {
        this.inner = inner;
    }
}
