package dev.slotrun.internal.plan;

import static dev.slotrun.spi.Grant.Access.HIDE;
import static dev.slotrun.spi.Grant.Access.PIN;
import static dev.slotrun.spi.Grant.Access.READ;
import static dev.slotrun.spi.Grant.Access.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;

import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

class GrantPlanTest {
    private final GrantPlan plan = new GrantPlan(
            List.of(Path.of("/r"), Path.of("/w")),
            List.of(Path.of("/w"), Path.of("/w/a/b/in")),
            List.of(Path.of("/etc")));

    @Test
    void aBlockBeatsTheGrantsBelowItAndPinsTheWayToIt() {
        plan.block(Path.of("/w/a/b"), true);

        assertThat(plan.grants())
                .containsExactly(
                        entry(Path.of("/r"), READ),
                        entry(Path.of("/w"), WRITE),
                        entry(Path.of("/w/a"), PIN),
                        entry(Path.of("/w/a/b"), HIDE));
    }

    @Test
    void aWriteBlockNeverGrantsReading() {
        plan.blockWrite(Path.of("/elsewhere"), true);
        plan.blockWrite(Path.of("/w/a"), true);

        assertThat(plan.accessAt(Path.of("/elsewhere"))).isEmpty();
        assertThat(plan.accessAt(Path.of("/w/a/b/in/f"))).contains(READ);
        assertThat(plan.accessAt(Path.of("/w/ab"))).contains(WRITE);
    }

    @Test
    void aSystemFileCanBeBlocked() {
        plan.block(Path.of("/etc/hosts"), true);

        assertThat(plan.grants()).containsEntry(Path.of("/etc/hosts"), HIDE);
    }
}
