package dev.slotrun;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ExitTest {
    @ParameterizedTest
    @CsvSource({"1,", "128,", "129,SIGHUP", "139,SIGSEGV", "145,", "151,", "152,SIGXCPU", "156,", "159,SIGSYS", "160,"})
    void onlyASignalThatEndsAProcessIsNamed(int code, String signal) {
        assertThat(new Exit.Code(code).signal().orElse(null)).isEqualTo(signal);
    }
}
