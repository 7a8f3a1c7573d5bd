package dev.slotrun.internal.site;

import dev.slotrun.Limits;
import dev.slotrun.internal.packages.PackageCache;
import dev.slotrun.spi.LauncherInfo;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Where commands run.
 *
 * @param caps every limit, worked out once
 * @param privatePaths the runner's own, which no grant may expose. They have no link in them
 * @param packageCaches those among them that hold packages
 */
public record Site(
        Settings settings,
        LauncherInfo host,
        SlotDirectory slots,
        Limits caps,
        List<Path> privatePaths,
        List<Path> packageCaches) {

    /** {@code enginesOwn} are the private paths that the settings do not name. */
    public static Site of(Settings settings, LauncherInfo host, SlotDirectory slots, List<Path> enginesOwn) {
        List<Path> caches =
                PackageCache.places().stream().map(PathResolver::real).toList();
        List<Path> privatePaths = new ArrayList<>(enginesOwn);
        privatePaths.add(PathResolver.real(settings.stateDir()));
        privatePaths.addAll(caches);
        return new Site(settings, host, slots, Caps.of(settings.limits()), List.copyOf(privatePaths), caches);
    }

    public @Nullable Path docs() {
        return settings.docsDir();
    }

    public PathResolver newResolver() {
        return new PathResolver(slots::isSlot, host.slots() ? null : docs());
    }
}
