package dev.slotrun.internal.bases;

import java.io.IOException;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/** Keeps one base of a recipe made ahead, so that a new user need not wait. Each goes to one user, for its hash seed. */
final class Stock {
    private static final long RETRY_PAUSE = TimeUnit.MINUTES.toNanos(1);
    // Not at once: the command that emptied the stock comes first, and a runner for one command is gone by then.
    private static final int REFILL_DELAY_MILLIS = 250;

    private final Recipe recipe;
    private final Shelf shelf;
    private final BaseMaker maker;
    private final Executor background;
    private final ReentrantLock making = new ReentrantLock(true);
    private volatile @Nullable Setback setback;

    /** {@code isForRoom} if it was made, and did not fit. */
    record Setback(String why, boolean isForRoom, long at) {}

    Stock(Recipe recipe, Shelf shelf, BaseMaker maker, Executor background) {
        this.recipe = recipe;
        this.shelf = shelf;
        this.maker = maker;
        this.background = background;
    }

    Recipe recipe() {
        return recipe;
    }

    /** Why there is none, if making one failed lately. */
    @Nullable
    Setback setback() {
        Setback last = setback;
        return last != null && System.nanoTime() - last.at() < RETRY_PAUSE ? last : null;
    }

    /** The user's own, or the one in stock. With {@code waits}, one is made if need be. */
    @Nullable
    Base forUser(String user, boolean waits) {
        Base own = shelf.use(user, recipe);
        if (own != null && System.nanoTime() - own.born < Bases.MAX_AGE) {
            return own;
        }
        boolean isAssigned = shelf.assign(recipe, user);
        if (!isAssigned && own == null && waits) {
            isAssigned = makeFor(user);
        }
        if (setback() == null) {
            refillAfter(REFILL_DELAY_MILLIS);
        }
        return isAssigned ? shelf.use(user, recipe) : own;
    }

    void refillAfter(int millis) {
        CompletableFuture.delayedExecutor(millis, TimeUnit.MILLISECONDS, background)
                .execute(() -> {
                    if (making.tryLock()) {
                        try {
                            fill(millis == 0 ? Shelf.URGENT : Shelf.LONG_IDLE);
                        } finally {
                            making.unlock();
                        }
                    }
                });
    }

    /** Waits until there is one in stock, or making it has failed. */
    @Nullable
    Base await() {
        making.lock();
        try {
            fill(Shelf.URGENT);
            return shelf.find("", recipe);
        } finally {
            making.unlock();
        }
    }

    private boolean makeFor(String user) {
        making.lock();
        try {
            return shelf.find(user, recipe) != null || (await() != null && shelf.assign(recipe, user));
        } finally {
            making.unlock();
        }
    }

    private void fill(long patience) {
        if (setback() != null || shelf.find("", recipe) != null || !shelf.hasRoom("", Bases.SMALLEST_BYTES, patience)) {
            return;
        }
        try {
            if (!shelf.add(maker.make(recipe, patience == Shelf.URGENT), patience) && patience == Shelf.URGENT) {
                setback = new Setback("", true, System.nanoTime());
            }
        } catch (BaseMaker.Unfit unfit) {
            setback = new Setback(Objects.toString(unfit.getMessage()), false, System.nanoTime());
        } catch (IOException launcherGone) {
            // The next command replaces it, and asks again.
        }
    }
}
