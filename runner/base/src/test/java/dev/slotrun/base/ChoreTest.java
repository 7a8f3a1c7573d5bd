package dev.slotrun.base;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class ChoreTest {
    @Test
    void aFailureOfAnyKindIsAProblemUntilAPassWorks() {
        AtomicInteger stage = new AtomicInteger();
        try (Chore chore = Chore.start("sweep", Duration.ofDays(1), () -> {
            switch (stage.get()) {
                case 0 -> throw new OutOfMemoryError("heap");
                case 1 -> throw new IOException("the disk is full");
                default -> {}
            }
        })) {
            await().until(Chore::problems, List.of("sweep: java.lang.OutOfMemoryError: heap")::equals);
            stage.set(1);
            chore.wake();
            await().until(Chore::problems, List.of("sweep: the disk is full")::equals);
            stage.set(2);
            chore.wake();
            await().until(Chore::problems, List::isEmpty);
        }
    }

    @Test
    void aPassThatHangsIsAProblemWhileItDoes() {
        CountDownLatch answer = new CountDownLatch(1);
        try (Chore _ = Chore.start("probe", Duration.ofDays(1), Duration.ofMillis(5), answer::await)) {
            await().until(Chore::problems, List.of("probe: no answer within 5 ms")::equals);
            answer.countDown();
            await().until(Chore::problems, List::isEmpty);
        }
    }

    @Test
    void itRepeatsUntilItIsClosedAndIsThenNoProblem() {
        AtomicInteger passes = new AtomicInteger();
        try (Chore _ = Chore.start("ticker", Duration.ofMillis(1), () -> {
            throw new IllegalStateException("pass " + Math.min(3, passes.incrementAndGet()));
        })) {
            await().until(Chore::problems, List.of("ticker: pass 3")::equals);
        }

        assertThat(Chore.problems()).isEmpty();
        assertThat(Thread.getAllStackTraces().keySet())
                .noneMatch(thread -> thread.getName().equals("ticker"));
    }
}
