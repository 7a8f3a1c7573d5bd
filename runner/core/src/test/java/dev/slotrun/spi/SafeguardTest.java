package dev.slotrun.spi;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SafeguardTest {
    @ParameterizedTest
    @CsvSource({
        "deny_netwrok, NETWORK",
        "denyNetwork, NETWORK",
        "DENY-NETWORK, NETWORK",
        "'deny_network ', NETWORK",
        "dény_net, NETWORK",
        "network_deny, NETWORK",
        "deny_networking, NETWORK",
        "allow_network, NETWORK",
        "block_paths, BLOCK",
        "blocked_write_path, BLOCK_WRITE",
        "write_blocked_paths, BLOCK_WRITE",
        "limtis, LIMITS",
        "mem_mb, MEMORY",
        "timeout_secs, TIMEOUT",
        "output_shema, SCHEMA",
        "allow_callers, CALLERS"
    })
    void aSlipIsRecognised(String written, Safeguard meant) {
        assertThat(Safeguard.meantBy(written, Safeguard.all())).contains(meant);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "_",
                "title",
                "items",
                "inputs",
                "output",
                "input_schema",
                "validation_schema",
                "enforcement_mode",
                "success_criteria",
                "context_output",
                "time",
                "locked",
                "caller"
            })
    void anotherFieldIsNot(String written) {
        assertThat(Safeguard.meantBy(written, Safeguard.all())).isEmpty();
    }
}
