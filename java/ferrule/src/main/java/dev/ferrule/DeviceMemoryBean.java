package dev.ferrule;

import java.lang.System.Logger.Level;
import java.lang.management.ManagementFactory;
import javax.management.JMException;
import javax.management.MBeanServer;
import javax.management.ObjectName;

/** Publishes a device in JMX. Reading it starts nothing on the GPU. */
final class DeviceMemoryBean implements DeviceMemoryMXBean {
  private final Device device;

  private DeviceMemoryBean(Device device) {
    this.device = device;
  }

  static void register(Device device) {
    String name = "dev.ferrule:type=Memory,device=" + device.toString().replace(":", "");
    try {
      MBeanServer server = ManagementFactory.getPlatformMBeanServer();
      // Another class loader's Ferrule has pools of its own.
      if (server.isRegistered(new ObjectName(name))) {
        name += ",loader=" + System.identityHashCode(DeviceMemoryBean.class.getClassLoader());
      }
      server.registerMBean(new DeviceMemoryBean(device), new ObjectName(name));
    } catch (JMException e) {
      System.getLogger("dev.ferrule").log(Level.WARNING, "Ferrule could not register " + name, e);
    }
  }

  @Override
  public String getDeviceName() {
    return device.name();
  }

  @Override
  public MemoryStats getDeviceMemory() {
    return MemoryStats.read(device, false);
  }

  @Override
  public MemoryStats getPinnedMemory() {
    return MemoryStats.read(device, true);
  }

  @Override
  public ConstantStats getConstants() {
    return ConstantStats.read(device);
  }
}
