//! The checks of a launch, with no GPU.

use super::launch::Launch;
use crate::call::Pointer;
use crate::check::contract;
use crate::check::footprint;
use crate::check::limits::LaunchLimits;
use crate::ptx::Base;
use crate::{Error, ErrorKind, Image, KernelArgs, Param, Result, Signature};

impl Image {
    /// Makes every check of a launch, with no GPU and no driver, for each architecture in the image.
    /// Host slices stand in for the buffers: their lengths count, and the contents of small inputs.
    ///
    /// ```no_run
    /// use kernel_args::{ErrorKind, Image, In, InOut, KernelArgs, Launch};
    ///
    /// #[derive(KernelArgs)]
    /// struct Saxpy<'a> { n: i32, a: f32, x: In<'a, f32>, y: InOut<'a, f32> }
    ///
    /// let ptx = std::fs::read("saxpy.ptx")?;
    /// let (x, mut y) = ([0.0; 1000], [0.0; 999]);
    /// let args = Saxpy { n: 1000, a: 2.0, x: (&x).into(), y: (&mut y).into() };
    /// let outcome = Image::parse(&ptx)?.check_launch("saxpy", Launch::linear(1000), args);
    /// assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Footprint);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// The geometry is held against the kernel's launch bounds, and the limits of the largest GPU.
    /// Code with no PTX has no footprint, which is no error.
    ///
    /// # Errors
    ///
    /// Those of [`check`](Self::check); [`ErrorKind::InvalidLaunch`]; [`ErrorKind::Footprint`];
    /// [`ErrorKind::Contract`] if the launch breaks the contract, or if the contract is wrong
    /// because the kernel must go past a stated `len`.
    pub fn check_launch<A: KernelArgs>(
        &self,
        name: &str,
        launch: impl Into<Launch>,
        mut args: A,
    ) -> Result<()> {
        self.check::<A>(name)?;
        let (launch, kernel) = (launch.into(), self.find(name)?);
        // A cubin with PTX beside it would only repeat that.
        kernel.iter().filter(|it| it.arch().is_ptx() || it.ptx().is_none()).try_for_each(
            |signature| {
                let about = format!("kernel `{}` ({})", signature.name(), signature.arch());
                check(signature, &launch, &mut args).map_err(|error| error.about(about))
            },
        )
    }
}

fn check<A: KernelArgs>(signature: &Signature, launch: &Launch, args: &mut A) -> Result<()> {
    let limits = &LaunchLimits::of_any_gpu(signature);
    let config = limits.check(launch)?;
    let launched = contract::Launched::new(limits, launch, config.as_ref());
    contract::check(args, false, || launched)?;
    let (Some(config), Some(ptx)) = (&config, signature.ptx()) else { return Ok(()) };
    let Ok(program) = ptx.program() else { return Ok(()) };

    let (lengths, fields) = (contract::lengths(args, launched), A::LAYOUT.params());
    let (mut params, mut pointers) = (vec![0; A::LAYOUT.size()], Vec::new());
    args.__write(&mut params);
    args.__pointers(&mut |offset, value| pointers.push(Pointer::new(offset, value)));
    let offsets = &Vec::from_iter(fields.iter().map(Param::offset));
    let launched =
        footprint::Launched { limits, config, offsets, params: &params, pointers: &pointers };
    let footprint = program.footprint(launched.shape());

    for reach in &footprint.reaches {
        if let Base::Slot(slot) | Base::EmptySlot(slot) = reach.base
            && let Some(stated) =
                lengths.iter().find(|it| it.at == pointers[usize::from(slot)].offset)
            && reach.highest.end() > (stated.len * stated.element) as i64
        {
            let access = reach.highest.describe(Some(stated.element), &ptx);
            return Err(stated.refuted(&A::LAYOUT, &access));
        }
    }
    let Some(finding) = launched.finding(program, &footprint) else { return Ok(()) };
    let name =
        |at| format!("field `{}`", fields[offsets.partition_point(|&it| it <= at) - 1].name());
    Err(Error::new(ErrorKind::Footprint, launched.describe(&finding, &ptx, name)))
}
