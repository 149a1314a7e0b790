package dev.ferrule;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.time.Instant;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Loads the native library from the jar.
 *
 * <p>Each load writes a private copy under a new name and deletes it once it is mapped. So JVMs and
 * class loaders share nothing that they could race for, and no file that was already there is
 * trusted.
 */
final class NativeLoader {
  private static final String PREFIX = "libferrule-unpacked-";
  private static final List<String> PLATFORMS = List.of("linux-x86_64", "linux-aarch64");

  private NativeLoader() {}

  /**
   * A library that has been loaded.
   *
   * @param origin where it came from, in words
   * @param file the name under which {@code dlopen} finds this copy, even once the file is deleted
   */
  record Library(String origin, Path file) {}

  static Library load() {
    Optional<String> explicit = Settings.text("ferrule.native.path");
    if (explicit.isPresent()) {
      try {
        Path file = Path.of(explicit.get()).toAbsolutePath();
        System.load(file.toString());
        return new Library(explicit.get(), file);
      } catch (LinkageError | InvalidPathException e) {
        throw new CudaUnavailableException(
            "ferrule.native.path does not name Ferrule's library: " + e);
      }
    }
    String resource = resourceFor(platform());
    var failures = new StringBuilder();
    for (String folder : folders()) {
      try {
        return new Library(resource + " in the jar", unpackAndLoad(resource, Path.of(folder)));
      } catch (IOException | LinkageError | InvalidPathException e) {
        failures.append("\n  ").append(folder).append(": ").append(e);
      }
    }
    throw new CudaUnavailableException(
        "Ferrule's library could not be unpacked and loaded:"
            + failures
            + "\n"
            + "Name a folder that you trust, writable and not mounted noexec, with"
            + " -Dferrule.native.dir.");
  }

  private static String platform() {
    String system = System.getProperty("os.name", "");
    String processor = System.getProperty("os.arch", "");
    String platform =
        (system.equals("Linux") ? "linux" : system)
            + "-"
            + (processor.equals("amd64") ? "x86_64" : processor);
    if (!isShipped(platform)) {
      throw new CudaUnavailableException(
          "This jar has no library for os.name "
              + system
              + " and os.arch "
              + processor
              + "; it has "
              + PLATFORMS.stream().filter(NativeLoader::isShipped).toList());
    }
    return platform;
  }

  private static boolean isShipped(String platform) {
    return PLATFORMS.contains(platform)
        && NativeLoader.class.getResource(resourceFor(platform)) != null;
  }

  private static String resourceFor(String platform) {
    return "/META-INF/ferrule/" + platform + "/libferrule.so";
  }

  private static List<String> folders() {
    Optional<String> explicit = Settings.text("ferrule.native.dir");
    if (explicit.isPresent()) {
      return List.of(explicit.get());
    }
    return List.of(
        System.getProperty("java.io.tmpdir", "/tmp"),
        System.getProperty("user.home", "/"),
        "/var/tmp",
        "/dev/shm");
  }

  private static Path unpackAndLoad(String resource, Path folder) throws IOException {
    Path file =
        folder
            .toRealPath()
            .resolve(PREFIX + Long.toHexString(ThreadLocalRandom.current().nextLong()) + ".so");
    var ownerOnly = EnumSet.of(PosixFilePermission.OWNER_READ, PosixFilePermission.OWNER_WRITE);
    Files.createFile(file, PosixFilePermissions.asFileAttribute(ownerOnly));
    try (InputStream library = NativeLoader.class.getResourceAsStream(resource)) {
      if (Settings.text("ferrule.native.dir").isEmpty()) {
        checkNobodyElseCanReplace(file);
      }
      try (OutputStream copy = Files.newOutputStream(file, StandardOpenOption.WRITE)) {
        library.transferTo(copy);
      }
      System.load(file.toString());
    } finally {
      Files.deleteIfExists(file);
    }
    sweep(folder);
    return file;
  }

  /**
   * A folder's owner can swap its files, and so can anyone who may write to it unless it is sticky.
   */
  private static void checkNobodyElseCanReplace(Path file) throws IOException {
    final int othersWrite = 0b000_000_010;
    final int sticky = 0b1_000_000_000;
    Object self = Files.getAttribute(file, "unix:uid");
    for (Path folder = file.getParent(); folder != null; folder = folder.getParent()) {
      Object owner = Files.getAttribute(folder, "unix:uid");
      int mode = (int) Files.getAttribute(folder, "unix:mode");
      boolean groupWrites =
          (mode & othersWrite << 3) != 0 && !self.equals(Files.getAttribute(folder, "unix:gid"));
      boolean shared = (groupWrites || (mode & othersWrite) != 0) && (mode & sticky) == 0;
      if (shared || !(owner.equals(self) || owner.equals(0))) {
        throw new IOException("another user can replace files in " + folder);
      }
    }
  }

  /** Deletes the copies of JVMs that were killed between writing and deleting theirs. */
  private static void sweep(Path folder) {
    Instant stale = Instant.now().minus(Duration.ofMinutes(10));
    try (DirectoryStream<Path> files = Files.newDirectoryStream(folder)) {
      for (Path file : files) {
        if (file.getFileName().toString().startsWith(PREFIX)
            && Files.getLastModifiedTime(file).toInstant().isBefore(stale)) {
          // Another user's copy cannot be deleted, and is no reason to stop.
          file.toFile().delete();
        }
      }
    } catch (IOException | DirectoryIteratorException e) {
      System.getLogger("dev.ferrule")
          .log(System.Logger.Level.DEBUG, "Old copies were not swept", e);
    }
  }
}
