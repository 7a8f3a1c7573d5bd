package dev.slotrun.temporal.internal.worker;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.relay.Failure;
import dev.slotrun.relay.spi.Retry;
import dev.slotrun.temporal.internal.run.Entries;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class TriesTest {
    @ParameterizedTest
    @EnumSource(Failure.Kind.class)
    void noKindOfFailureRepeatsANodeWithoutEnd(Failure.Kind kind) {
        Tries tries = Tries.NONE;
        int count = 0;
        while (count < 1000 && tries.nextIn(Retry.NEVER) != null) {
            tries = tries.plus(new Entries.End(count++, null, null, new Failure(kind, "why", 0), null, null), true);
        }
        assertThat(count).isBetween(kind.usesAnAttempt() ? 1 : 3, 300);
    }
}
