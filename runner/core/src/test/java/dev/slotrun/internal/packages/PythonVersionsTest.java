package dev.slotrun.internal.packages;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.util.List;
import org.junit.jupiter.api.Test;

class PythonVersionsTest {
    @Test
    void specifiersAreReadAsPep440Says() {
        assertThat(List.of("", ">=3.9", ">3.11", "==3.11.*", "~=3.9", "~=3.11.1", ">= 3.9, <4", "!=3.11", "==3.11.2.0"))
                .allMatch(specifiers -> PythonVersions.allows(specifiers, "3.11.2"));
        assertThat(List.of(">=3.12", "<3.11", "<=3.11", "==3.11", "!=3.11.*", "~=3.10.1", "~=3.12", ">=3,<3.9"))
                .noneMatch(specifiers -> PythonVersions.allows(specifiers, "3.11.2"));
    }

    @Test
    void aPreReleaseCountsAsItsRelease() {
        assertThat(PythonVersions.allows(">=3.14", "3.14.0rc1")).isTrue();
    }

    @Test
    void malformedSpecifiersAreRefused() {
        for (String specifiers : List.of("3.11", "^3.11", ">=3.*", "~=3", "<3,new")) {
            assertThatIllegalArgumentException().isThrownBy(() -> PythonVersions.allows(specifiers, "3.11.2"));
        }
    }
}
