// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * The guest's stand-in for the chips of deploy/wiring: a Pi's PWM block, and I2C bus 1 with the registers of an
 * MCP23017 and a PCA9685, to which the kernel's own drivers bind. The Pi's GPIO lines come from gpio-sim.
 *
 * Tests read the registers in debugfs, under board/, and act through the module's parameters.
 */
#include <linux/debugfs.h>
#include <linux/i2c.h>
#include <linux/irq.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/property.h>
#include <linux/pwm.h>
#include <linux/unaligned.h>

#define MCP_ADDRESS 0x20
#define MCP_GPINTEN 0x04
#define MCP_INTF 0x0e
#define MCP_INTCAP 0x10
#define MCP_GPIO 0x12
#define PCA_ADDRESS 0x40
#define PCA_CHANNELS 16
#define PCA_MODE1 0x00
#define PCA_SLEEP 0x10
#define PCA_AUTO_INCREMENT 0x20
#define PCA_OFF_H(channel) (0x09 + 4 * (channel))
#define PCA_FULL 0x10
#define PCA_PRESCALE 0xfe

static char *pwm_device;
module_param(pwm_device, charp, 0444);
MODULE_PARM_DESC(pwm_device, "the device name of the Pi's PWM block");
static uint pwm_channels;
module_param(pwm_channels, uint, 0444);
static bool pwm_last;
module_param(pwm_last, bool, 0444);
MODULE_PARM_DESC(pwm_last, "whether the PCA9685 gets the first pwmchip number");
static ushort dead_address;
module_param(dead_address, ushort, 0644);
MODULE_PARM_DESC(dead_address, "the I2C chip that does not answer");
static bool mcp_silent;
module_param(mcp_silent, bool, 0644);
MODULE_PARM_DESC(mcp_silent, "whether the MCP23017 loses its interrupts");
static bool pca_prescale_stuck;
module_param(pca_prescale_stuck, bool, 0644);
MODULE_PARM_DESC(pca_prescale_stuck, "whether the PCA9685 ignores a new frequency");

static DEFINE_MUTEX(lock);
static u8 mcp[256], pca[256];
static struct debugfs_blob_wrapper mcp_blob = { mcp, sizeof(mcp) }, pca_blob = { pca, sizeof(pca) };
static struct dentry *folder;
static struct platform_device *pwm_parent;
static int mcp_irq;

static int set_mcp_pins(const char *text, const struct kernel_param *param)
{
	u16 pins, changed;

	if (kstrtou16(text, 0, &pins))
		return -EINVAL;
	guard(mutex)(&lock);
	changed = (pins ^ get_unaligned_le16(mcp + MCP_GPIO)) & get_unaligned_le16(mcp + MCP_GPINTEN);
	put_unaligned_le16(pins, mcp + MCP_GPIO);
	if (changed && !mcp_silent) {
		put_unaligned_le16(changed, mcp + MCP_INTF);
		put_unaligned_le16(pins, mcp + MCP_INTCAP);
		generic_handle_irq_safe(mcp_irq);
	}
	return 0;
}

static const struct kernel_param_ops mcp_pins_ops = { .set = set_mcp_pins };
module_param_cb(mcp_pins, &mcp_pins_ops, NULL, 0200);
MODULE_PARM_DESC(mcp_pins, "the levels on the MCP23017's pins");

static int reset_pca(const char *text, const struct kernel_param *param)
{
	guard(mutex)(&lock);
	memset(pca, 0, sizeof(pca));
	pca[PCA_MODE1] = PCA_SLEEP;
	pca[PCA_PRESCALE] = 0x1e;
	for (int channel = 0; channel < PCA_CHANNELS; channel++)
		pca[PCA_OFF_H(channel)] = PCA_FULL;
	return 0;
}

static const struct kernel_param_ops pca_reset_ops = { .set = reset_pca };
module_param_cb(pca_reset, &pca_reset_ops, NULL, 0200);
MODULE_PARM_DESC(pca_reset, "any value puts the PCA9685 into its power-up state");

/* The kernel does not trace the duties that Linux 6.18's driver sets, so the chip adds them to the trace itself. */
static void write_pca(u8 at, u8 value)
{
	if (at == PCA_PRESCALE && (pca_prescale_stuck || !(pca[PCA_MODE1] & PCA_SLEEP)))
		return;
	pca[at] = value;
	for (int channel = 0; channel < PCA_CHANNELS; channel++)
		if (at == PCA_OFF_H(channel))
			trace_printk("pca9685 %d %u %u\n", channel, get_unaligned_le16(pca + at - 3),
				     get_unaligned_le16(pca + at - 1));
}

/* Both chips take a register's number, and then count up from it. The PCA9685 counts only once it is told to. */
static int transfer(struct i2c_adapter *adapter, struct i2c_msg *messages, int count)
{
	u8 at = 0;

	guard(mutex)(&lock);
	for (struct i2c_msg *message = messages; message < messages + count; message++) {
		u8 *registers = message->addr == MCP_ADDRESS ? mcp : message->addr == PCA_ADDRESS ? pca : NULL;

		if (!registers || message->addr == dead_address)
			return -ENXIO;
		for (int i = 0; i < message->len; i++) {
			bool counts_up = registers == mcp || pca[PCA_MODE1] & PCA_AUTO_INCREMENT;

			if (message->flags & I2C_M_RD) {
				if (registers == mcp && at == MCP_GPIO)
					put_unaligned_le16(0, mcp + MCP_INTF);
				message->buf[i] = registers[at];
			} else if (i == 0) {
				at = message->buf[0];
				continue;
			} else if (registers == pca) {
				write_pca(at, message->buf[i]);
			} else {
				mcp[at] = message->buf[i];
			}
			at += counts_up;
		}
	}
	return count;
}

static u32 functionality(struct i2c_adapter *adapter)
{
	return I2C_FUNC_I2C;
}

static const struct i2c_algorithm algorithm = { .master_xfer = transfer, .functionality = functionality };
static struct i2c_adapter bus = { .owner = THIS_MODULE, .algo = &algorithm, .nr = 1, .name = "header" };

static const struct property_entry mcp_properties[] = { PROPERTY_ENTRY_BOOL("interrupt-controller"), {} };
static const struct software_node mcp_node = { .properties = mcp_properties };

/* The pwm class keeps and shows what was applied, which is all that a test needs of this block. */
static int apply(struct pwm_chip *chip, struct pwm_device *pwm, const struct pwm_state *state)
{
	return 0;
}

static const struct pwm_ops pwm_ops = { .apply = apply };

static int probe_pwm(struct platform_device *device)
{
	struct pwm_chip *chip = devm_pwmchip_alloc(&device->dev, pwm_channels, 0);

	if (IS_ERR(chip))
		return PTR_ERR(chip);
	chip->ops = &pwm_ops;
	return devm_pwmchip_add(&device->dev, chip);
}

static struct platform_driver pwm_driver = { .probe = probe_pwm };

static int add_pwm(void)
{
	pwm_driver.driver.name = pwm_device;
	pwm_parent = platform_device_register_simple(pwm_device, PLATFORM_DEVID_NONE, NULL, 0);
	return IS_ERR(pwm_parent) ? PTR_ERR(pwm_parent) : platform_driver_register(&pwm_driver);
}

/* A failure here fails the test run, which ends the guest, so nothing is undone. */
static int __init board_init(void)
{
	struct i2c_board_info mcp_info = { I2C_BOARD_INFO("mcp23017", MCP_ADDRESS), .swnode = &mcp_node };
	struct i2c_board_info pca_info = { I2C_BOARD_INFO("pca9685", PCA_ADDRESS) };

	reset_pca(NULL, NULL);
	folder = debugfs_create_dir("board", NULL);
	debugfs_create_blob("mcp23017", 0444, folder, &mcp_blob);
	debugfs_create_blob("pca9685", 0444, folder, &pca_blob);

	/* With no owner, or the driver that takes it would keep this module from being unloaded. */
	mcp_info.irq = mcp_irq = __irq_alloc_descs(-1, 1, 1, NUMA_NO_NODE, NULL, NULL);
	if (mcp_irq < 0)
		return mcp_irq;
	irq_set_chip_and_handler(mcp_irq, &dummy_irq_chip, handle_simple_irq);
	irq_clear_status_flags(mcp_irq, IRQ_NOREQUEST);

	if (!pwm_last && add_pwm())
		return -ENODEV;
	if (i2c_add_numbered_adapter(&bus) || IS_ERR(i2c_new_client_device(&bus, &mcp_info)) ||
	    IS_ERR(i2c_new_client_device(&bus, &pca_info)))
		return -ENODEV;
	return pwm_last ? add_pwm() : 0;
}

static void __exit board_exit(void)
{
	i2c_del_adapter(&bus);
	platform_device_unregister(pwm_parent);
	platform_driver_unregister(&pwm_driver);
	irq_free_desc(mcp_irq);
	debugfs_remove(folder);
}

module_init(board_init);
module_exit(board_exit);
MODULE_DESCRIPTION("Clawfleet's test board");
MODULE_LICENSE("Dual MIT/GPL");
