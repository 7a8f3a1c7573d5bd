package dev.slotrun.staging;

/** The former place of {@link dev.slotrun.base.Reopener}. */
@FunctionalInterface
public interface Reopener extends dev.slotrun.base.Reopener {
    Reopener NONE = (path, owner) -> {};
}
