package dev.slotrun;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Test;

class WithoutGraalPyTest {
    @Test
    void coreAlonePullsInNoGraalPyAndSaysWhatToAdd() {
        assertThat(getClass().getResource("/org/graalvm/polyglot/Context.class"))
                .isNull();
        try (Runner runner = Runner.builder().build()) {
            assertThatThrownBy(() ->
                            runner.run(Command.source("").engine(Engine.GRAALPY).build()))
                    .isInstanceOf(RunnerException.class)
                    .hasMessageContaining("dev.slotrun:slotrun-graalpy");
        }
    }
}
