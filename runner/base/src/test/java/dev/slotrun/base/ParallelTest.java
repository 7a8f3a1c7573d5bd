package dev.slotrun.base;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ParallelTest {
    private final List<Integer> items = IntStream.range(0, 100).boxed().toList();

    @Test
    void eachItemIsDoneOnce() throws IOException {
        Queue<Integer> done = new ConcurrentLinkedQueue<>();
        Parallel.forEach(items, 4, done::add);
        assertThat(done).containsExactlyInAnyOrderElementsOf(items);
    }

    @Test
    void aFailureIsThrownAsItself() {
        var failure = new IOException("full");
        Parallel.Action<Integer> failing = item -> {
            if (item == 50) {
                throw failure;
            }
        };
        assertThatThrownBy(() -> Parallel.forEach(items, 4, failing)).isSameAs(failure);
    }
}
