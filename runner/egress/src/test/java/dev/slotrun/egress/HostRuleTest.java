package dev.slotrun.egress;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Collections;
import java.util.List;
import java.util.Objects;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class HostRuleTest {
    @ParameterizedTest
    @CsvSource({
        "api.example.com, api.example.com, 0, PRIVATE",
        "' API.Example.com.:443 ', api.example.com, 443, PRIVATE",
        "bücher.example, xn--bcher-kva.example, 0, PRIVATE",
        "my_db, my_db, 0, PRIVATE",
        "*.example.com:443, *.example.com, 443, PUBLIC",
        "*, *, 0, PUBLIC",
        "*:443, *, 443, PUBLIC",
        "127.0.0.1:5432, 127.0.0.1/32, 5432, LOCAL",
        "203.0.113.7, 203.0.113.7/32, 0, LOCAL",
        "10.1.0.0/16, 10.1.0.0/16, 0, PRIVATE",
        "10.1.0.0/16:80, 10.1.0.0/16, 80, PRIVATE",
        "127.0.0.0/8, 127.0.0.0/8, 0, LOCAL",
        "0.0.0.0/0, 0.0.0.0/0, 0, PUBLIC",
        "10.0.0.0/7, 10.0.0.0/7, 0, PUBLIC",
        "::1, 0:0:0:0:0:0:0:1/128, 0, LOCAL",
        "[::1]:5432, 0:0:0:0:0:0:0:1/128, 5432, LOCAL",
        "[fd00::/8]:80, fd00:0:0:0:0:0:0:0/8, 80, PRIVATE",
        "::/0, 0:0:0:0:0:0:0:0/0, 0, PUBLIC",
        "::ffff:10.0.0.1, 10.0.0.1/32, 0, LOCAL"
    })
    void anEntryOpensWhatItNames(String entry, String host, int port, Zone opens) {
        HostRule rule = HostRule.parse(entry);
        assertEquals(
                List.of(host, port, opens),
                List.of(Objects.toString(rule.block(), rule.name()), rule.port(), rule.opens()));
    }

    @ParameterizedTest
    @CsvSource({
        "'', no DNS name",
        "https://api.example.com, a URL",
        "api.example.com/v1, no IP address",
        "'a.example, b.example', no DNS name",
        "api.*.com, no DNS name",
        "*example.com, no DNS name",
        "example.com:0, its port",
        "example.com:65536, its port",
        "example.com:, its port",
        "example.com:https, its port",
        "127.1, no IP address",
        "010.0.0.1, no IP address",
        "2130706433, no IP address",
        "0x7f000001, no IP address",
        "256.0.0.1, 256.0.0.1",
        "fe80::1%eth0, no IP address",
        "10.0.0.0/33, its prefix",
        "10.1.2.3/16, not the first"
    })
    void aFaultyEntryIsRefusedWithItsFault(String entry, String fault) {
        String message = String.valueOf(assertThrows(IllegalArgumentException.class, () -> HostRule.parse(entry))
                .getMessage());
        assertTrue(message.contains(fault) && message.contains("write one like"), message);
    }

    @Test
    void aListHasALimit() {
        assertThrows(IllegalArgumentException.class, () -> Network.only(Collections.nCopies(257, "a.example")));
    }

    @Test
    void theOperatorOpensAHostToEveryCommandThatHasANetwork() {
        HostRule bridge = HostRule.parse("bridge.internal:80");
        Egress egress = new Egress(false, List.of(bridge));
        assertEquals(Network.NONE, egress.grant(Network.NONE));
        assertEquals(
                List.of(HostRule.ANY_PUBLIC, bridge.trusted()),
                egress.grant(Network.PUBLIC).hosts());
        assertEquals(
                List.of(bridge.trusted()), egress.grant(Network.only(List.of())).hosts());
    }

    @Test
    void sharingTheHostsNetworkDropsNoList() {
        Egress egress = new Egress(true, List.of());
        Network listed = Network.only(List.of("api.example.com"));
        assertEquals(Network.HOST, egress.grant(Network.PUBLIC));
        assertEquals(listed, egress.grant(listed));
    }
}
