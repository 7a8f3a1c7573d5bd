package dev.slotrun.spi;

import dev.slotrun.base.NearMiss;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The fields that guard, limit or block, on any surface. Other unknown fields are accepted, but one that looks like
 * these would silently drop a protection.
 */
public enum Safeguard {
    GUARD("folder_guard", "guard", "file_guard"),
    READ("read_paths", "read_only_paths", "allow_read"),
    WRITE("write_paths", "allow_write"),
    BLOCK("blocked_paths", "blocked_read_paths", "deny_paths", "denied_paths", "blocked_files"),
    BLOCK_WRITE("blocked_write_paths", "blocked_write", "deny_write_paths", "denied_write_paths"),
    NETWORK(
            "deny_network",
            "network",
            "no_network",
            "blocked_network",
            "disabled_network",
            "denied_network",
            "allowed_network",
            "network_access",
            "deny_internet",
            "offline"),
    HOSTS("allow_hosts", "allowed_hosts", "allow_domains", "allowed_domains", "deny_hosts", "blocked_hosts"),
    LIMITS("limits", "resource_limits"),
    MEMORY("memory_mb", "memory_limit", "max_memory", "max_memory_mb"),
    PROCESSES("processes", "max_processes"),
    CPUS("cpus", "max_cpus"),
    TMP("tmp_mb"),
    WRITTEN("write_mb", "max_write_mb", "write_limit", "disk_mb", "disk_limit"),
    TIMEOUT("timeout", "timeout_seconds", "timeout_s", "timeout_ms", "timeout_minutes", "time_limit"),
    SCHEMA("output_schema"),
    CALLERS("allowed_callers", "allowed_users");

    @SuppressWarnings("ImmutableEnumChecker") // It comes from List.of.
    private final List<String> names;

    Safeguard(String... names) {
        this.names = List.of(names);
    }

    /** The one that an unknown field was meant to be, among {@code candidates}. */
    public static Optional<Safeguard> meantBy(String field, Collection<Safeguard> candidates) {
        Map<String, Safeguard> byName = new HashMap<>();
        candidates.forEach(safeguard -> safeguard.names.forEach(name -> byName.put(name, safeguard)));
        return NearMiss.of(field, byName.keySet()).map(byName::get);
    }

    public static List<Safeguard> all() {
        return Arrays.asList(values());
    }

    /** Its usual name. */
    public String field() {
        return names.getFirst();
    }
}
