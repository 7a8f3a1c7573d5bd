package dev.slotrun.temporal.internal.run;

import dev.slotrun.relay.RelayException;
import java.util.Optional;
import java.util.function.Supplier;

/** For work on many runs, which one damaged run must not end. That one is reported to whoever asks for it. */
public final class Damage {
    private Damage() {}

    /** Nothing if it met damage. A store that is away still throws. */
    public static <T> Optional<T> unless(Supplier<T> work) {
        try {
            return Optional.of(work.get());
        } catch (RelayException refusal) {
            if (refusal.reason() == RelayException.Reason.UNAVAILABLE) {
                throw refusal;
            }
            return Optional.empty();
        }
    }

    public static void passOver(Runnable work) {
        var _ = unless(() -> {
            work.run();
            return work;
        });
    }
}
