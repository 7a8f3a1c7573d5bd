package dev.slotrun.internal.launcher;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

class PatienceTest {
    private long now;
    private final Patience patience = new Patience(Duration.ofSeconds(5), () -> now);

    private boolean triesAgainAt(int second) {
        now = TimeUnit.SECONDS.toNanos(second);
        return patience.outlastsFailure();
    }

    @Test
    void oneOutageIsWaitedForOnce() {
        assertThat(triesAgainAt(0)).isTrue();
        assertThat(triesAgainAt(4)).isTrue();
        assertThat(triesAgainAt(5)).isFalse();
        assertThat(triesAgainAt(12)).isFalse();
    }

    @Test
    void anAnswerOrALongSilenceEndsTheOutage() {
        assertThat(triesAgainAt(0)).isTrue();
        patience.renew();
        assertThat(triesAgainAt(6)).isTrue();
        assertThat(triesAgainAt(60)).isTrue();
    }
}
