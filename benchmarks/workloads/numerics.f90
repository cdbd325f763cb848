! A tour of numerical methods, each of which checks its own result. Usage: numerics ROUNDS
!
! The kernels are written out and avoid MATMUL, ** and most of libm, so that the time is spent in this file.

module basics
   implicit none
   integer, parameter :: dp = kind(1d0)
   real(dp), parameter :: pi = 3.14159265358979323846_dp
   integer(8), private :: state = 20240229
contains
   ! The minimal standard generator of Park and Miller.
   real(dp) function uniform()
      state = mod(state * 48271_8, 2147483647_8)
      uniform = real(state, dp) / 2147483647
   end function uniform

   subroutine fill_randomly(a)
      real(dp), intent(out) :: a(:, :)
      integer :: i, j
      do j = 1, size(a, 2)
         do i = 1, size(a, 1)
            a(i, j) = uniform() - 0.5_dp
         end do
      end do
   end subroutine fill_randomly

   subroutine require(condition, what)
      logical, intent(in) :: condition
      character(*), intent(in) :: what
      if (.not. condition) then
         print '(2a)', 'wrong result: ', what
         error stop 1
      end if
   end subroutine require
end module basics

module dense
   use basics
   implicit none
   private
   public :: linear_system, least_squares, eigenvalues
contains
   function times(a, x) result(y)
      real(dp), intent(in) :: a(:, :), x(:)
      real(dp) :: y(size(a, 1))
      integer :: j
      y = 0
      do j = 1, size(a, 2)
         y = y + a(:, j) * x(j)
      end do
   end function times

   subroutine lu_factor(n, a, pivots)
      integer, intent(in) :: n
      real(dp), intent(inout) :: a(n, n)
      integer, intent(out) :: pivots(n)
      real(dp) :: row(n)
      integer :: i, j, k
      do k = 1, n
         pivots(k) = k - 1 + maxloc(abs(a(k:, k)), dim=1)
         if (pivots(k) /= k) then
            row = a(k, :)
            a(k, :) = a(pivots(k), :)
            a(pivots(k), :) = row
         end if
         a(k+1:, k) = a(k+1:, k) / a(k, k)
         do j = k + 1, n
            do i = k + 1, n
               a(i, j) = a(i, j) - a(i, k) * a(k, j)
            end do
         end do
      end do
   end subroutine lu_factor

   subroutine back_substitute(r, x)
      real(dp), intent(in) :: r(:, :)
      real(dp), intent(inout) :: x(:)
      integer :: k
      do k = size(x), 1, -1
         x(k) = x(k) / r(k, k)
         x(:k-1) = x(:k-1) - x(k) * r(:k-1, k)
      end do
   end subroutine back_substitute

   subroutine lu_solve(a, pivots, x)
      real(dp), intent(in) :: a(:, :)
      integer, intent(in) :: pivots(:)
      real(dp), intent(inout) :: x(:)
      real(dp) :: kept
      integer :: k
      do k = 1, size(x)
         kept = x(k)
         x(k) = x(pivots(k))
         x(pivots(k)) = kept
      end do
      do k = 1, size(x) - 1
         x(k+1:) = x(k+1:) - x(k) * a(k+1:, k)
      end do
      call back_substitute(a, x)
   end subroutine lu_solve

   real(dp) function linear_system(n)
      integer, intent(in) :: n
      real(dp) :: a(n, n), factors(n, n), x(n)
      integer :: pivots(n)
      call fill_randomly(a)
      factors = a
      x = 1
      call lu_factor(n, factors, pivots)
      call lu_solve(factors, pivots, x)
      call require(maxval(abs(times(a, x) - 1)) < 1e-6_dp, 'LU')
      linear_system = factors(1, 1)
   end function linear_system

   subroutine reflect(v, x)
      real(dp), intent(in) :: v(:)
      real(dp), intent(inout) :: x(:)
      real(dp) :: projection
      projection = 2 * dot_product(v, x)
      x = x - projection * v
   end subroutine reflect

   ! Householder QR, applied to the right-hand side as it goes.
   real(dp) function least_squares(m, n)
      integer, intent(in) :: m, n
      real(dp) :: a(m, n), b(m), v(m), wanted(n)
      integer :: j, k
      call fill_randomly(a)
      wanted = [(real(j, dp), j = 1, n)]
      b = times(a, wanted)
      do k = 1, n
         v(k:) = a(k:, k)
         v(k) = v(k) + sign(sqrt(sum(v(k:) * v(k:))), v(k))
         v(k:) = v(k:) / sqrt(sum(v(k:) * v(k:)))
         do j = k, n
            call reflect(v(k:), a(k:, j))
         end do
         call reflect(v(k:), b(k:))
      end do
      call back_substitute(a, b(:n))
      call require(maxval(abs(b(:n) - wanted)) < 1e-8_dp, 'QR')
      least_squares = abs(a(n, n))
   end function least_squares

   subroutine rotate(x, y, c, s)
      real(dp), intent(inout) :: x(:), y(:)
      real(dp), intent(in) :: c, s
      real(dp) :: kept
      integer :: i
      do i = 1, size(x)
         kept = x(i)
         x(i) = c * kept - s * y(i)
         y(i) = s * kept + c * y(i)
      end do
   end subroutine rotate

   ! Cyclic Jacobi rotations; returns the largest eigenvalue.
   real(dp) function eigenvalues(n)
      integer, intent(in) :: n
      real(dp) :: a(n, n), diagonal(n), squares, theta, t, c
      integer :: p, q, sweep, rotations
      call fill_randomly(a)
      a = a + transpose(a)
      squares = sum(a * a)
      do sweep = 1, 50
         rotations = 0
         do p = 1, n - 1
            do q = p + 1, n
               if (abs(a(p, q)) < 1e-9_dp) cycle
               theta = (a(q, q) - a(p, p)) / (2 * a(p, q))
               t = sign(1.0_dp, theta) / (abs(theta) + sqrt(theta * theta + 1))
               c = 1 / sqrt(t * t + 1)
               call rotate(a(:, p), a(:, q), c, t * c)
               call rotate(a(p, :), a(q, :), c, t * c)
               rotations = rotations + 1
            end do
         end do
         if (rotations == 0) exit
      end do
      diagonal = [(a(p, p), p = 1, n)]
      call require(abs(sum(diagonal * diagonal) - squares) < 1e-8_dp, 'Jacobi')
      eigenvalues = maxval(diagonal)
   end function eigenvalues
end module dense

module sparse
   use basics
   implicit none
   private
   public :: conjugate_gradients

   type :: compressed_rows
      integer, allocatable :: first(:), column(:)
      real(dp), allocatable :: value(:)
   end type compressed_rows
contains
   subroutine assemble_laplacian(side, a)
      integer, intent(in) :: side
      type(compressed_rows), intent(out) :: a
      integer :: i, j, row, used
      allocate (a%first(side * side + 1), a%column(5 * side * side), a%value(5 * side * side))
      used = 0
      do j = 1, side
         do i = 1, side
            row = i + (j - 1) * side
            a%first(row) = used + 1
            if (j > 1) call add(row - side, -1.0_dp)
            if (i > 1) call add(row - 1, -1.0_dp)
            call add(row, 4.0_dp)
            if (i < side) call add(row + 1, -1.0_dp)
            if (j < side) call add(row + side, -1.0_dp)
         end do
      end do
      a%first(side * side + 1) = used + 1
   contains
      subroutine add(column, value)
         integer, intent(in) :: column
         real(dp), intent(in) :: value
         used = used + 1
         a%column(used) = column
         a%value(used) = value
      end subroutine add
   end subroutine assemble_laplacian

   subroutine multiply(a, x, y)
      type(compressed_rows), intent(in) :: a
      real(dp), intent(in) :: x(:)
      real(dp), intent(out) :: y(:)
      real(dp) :: total
      integer :: row, k
      do row = 1, size(y)
         total = 0
         do k = a%first(row), a%first(row + 1) - 1
            total = total + a%value(k) * x(a%column(k))
         end do
         y(row) = total
      end do
   end subroutine multiply

   real(dp) function conjugate_gradients(side)
      integer, intent(in) :: side
      type(compressed_rows) :: a
      real(dp), dimension(side * side) :: x, residual, direction, image
      real(dp) :: squares, previous, step
      integer :: iteration
      call assemble_laplacian(side, a)
      x = 0
      residual = 1
      direction = residual
      squares = dot_product(residual, residual)
      do iteration = 1, size(x)
         call multiply(a, direction, image)
         step = squares / dot_product(direction, image)
         x = x + step * direction
         residual = residual - step * image
         previous = squares
         squares = dot_product(residual, residual)
         if (squares < 1e-16_dp) exit
         direction = residual + (squares / previous) * direction
      end do
      call multiply(a, x, image)
      call require(maxval(abs(image - 1)) < 1e-6_dp, 'conjugate gradients')
      conjugate_gradients = maxval(x)
   end function conjugate_gradients
end module sparse

module multigrid
   use basics
   implicit none
   private
   public :: poisson
contains
   subroutine smooth(n, u, f)
      integer, intent(in) :: n
      real(dp), intent(inout) :: u(0:n, 0:n)
      real(dp), intent(in) :: f(0:n, 0:n)
      integer :: colour, i, j
      do colour = 0, 1
         do j = 1, n - 1
            do i = 1 + mod(j + colour, 2), n - 1, 2
               u(i, j) = 0.25_dp * (u(i-1, j) + u(i+1, j) &
                                    + u(i, j-1) + u(i, j+1) + f(i, j))
            end do
         end do
      end do
   end subroutine smooth

   subroutine find_defect(n, u, f, d)
      integer, intent(in) :: n
      real(dp), intent(in) :: u(0:n, 0:n), f(0:n, 0:n)
      real(dp), intent(out) :: d(0:n, 0:n)
      d = 0
      d(1:n-1, 1:n-1) = f(1:n-1, 1:n-1) - 4 * u(1:n-1, 1:n-1) &
                        + u(0:n-2, 1:n-1) + u(2:n, 1:n-1) &
                        + u(1:n-1, 0:n-2) + u(1:n-1, 2:n)
   end subroutine find_defect

   recursive subroutine v_cycle(n, u, f)
      integer, intent(in) :: n
      real(dp), intent(inout) :: u(0:n, 0:n)
      real(dp), intent(in) :: f(0:n, 0:n)
      real(dp) :: d(0:n, 0:n), coarse_f(0:n/2, 0:n/2), e(0:n/2, 0:n/2)
      integer :: i, j
      call smooth(n, u, f)
      if (n == 2) return
      call find_defect(n, u, f, d)
      coarse_f = 0
      do j = 2, n - 2, 2
         do i = 2, n - 2, 2
            coarse_f(i/2, j/2) = d(i, j) + 0.5_dp * (d(i-1, j) + d(i+1, j) + d(i, j-1) + d(i, j+1)) &
                                 + 0.25_dp * (d(i-1, j-1) + d(i+1, j-1) + d(i-1, j+1) + d(i+1, j+1))
         end do
      end do
      e = 0
      call v_cycle(n / 2, e, coarse_f)
      do j = 1, n - 1
         do i = 1, n - 1
            u(i, j) = u(i, j) + 0.25_dp * (e(i/2, j/2) + e((i+1)/2, j/2) &
                                           + e(i/2, (j+1)/2) + e((i+1)/2, (j+1)/2))
         end do
      end do
      call smooth(n, u, f)
   end subroutine v_cycle

   real(dp) function poisson(n)
      integer, intent(in) :: n
      real(dp), dimension(0:n, 0:n) :: u, f, d
      integer :: pass
      call fill_randomly(f)
      u = 0
      do pass = 1, 14
         call v_cycle(n, u, f)
      end do
      call find_defect(n, u, f, d)
      call require(maxval(abs(d)) < 1e-8_dp, 'multigrid')
      poisson = maxval(u)
   end function poisson
end module multigrid

module fourier
   use basics
   implicit none
   private
   public :: spectrum
contains
   subroutine reverse_bits(z)
      complex(dp), intent(inout) :: z(0:)
      complex(dp) :: kept
      integer :: i, j, bit
      j = 0
      do i = 1, size(z) - 1
         bit = size(z) / 2
         do while (iand(j, bit) /= 0)
            j = ieor(j, bit)
            bit = bit / 2
         end do
         j = ior(j, bit)
         if (i < j) then
            kept = z(i)
            z(i) = z(j)
            z(j) = kept
         end if
      end do
   end subroutine reverse_bits

   subroutine transform(z, direction)
      complex(dp), intent(inout) :: z(0:)
      integer, intent(in) :: direction
      complex(dp) :: turn, twiddle, odd
      integer :: half, start, k
      call reverse_bits(z)
      half = 1
      do while (half < size(z))
         turn = cmplx(cos(pi / half), direction * sin(pi / half), dp)
         do start = 0, size(z) - 1, 2 * half
            twiddle = 1
            do k = start, start + half - 1
               odd = twiddle * z(k + half)
               z(k + half) = z(k) - odd
               z(k) = z(k) + odd
               twiddle = twiddle * turn
            end do
         end do
         half = 2 * half
      end do
   end subroutine transform

   real(dp) function spectrum(n)
      integer, intent(in) :: n
      real(dp) :: signal(n, 1)
      complex(dp) :: z(n)
      call fill_randomly(signal)
      z = signal(:, 1)
      call transform(z, -1)
      spectrum = maxval(real(z * conjg(z))) / n
      call transform(z, 1)
      call require(maxval(abs(real(z) / n - signal(:, 1))) < 1e-9_dp, 'FFT')
   end function spectrum
end module fourier

module calculus
   use basics
   implicit none
   private
   public :: planet, peak_area

   abstract interface
      subroutine slope(y, rate)
         import :: dp
         real(dp), intent(in) :: y(4)
         real(dp), intent(out) :: rate(4)
      end subroutine slope

      real(dp) function curve(x)
         import :: dp
         real(dp), intent(in) :: x
      end function curve
   end interface
contains
   subroutine gravity(y, rate)
      real(dp), intent(in) :: y(4)
      real(dp), intent(out) :: rate(4)
      real(dp) :: squared
      squared = y(1) * y(1) + y(2) * y(2)
      rate(1:2) = y(3:4)
      rate(3:4) = -y(1:2) / (squared * sqrt(squared))
   end subroutine gravity

   subroutine runge_kutta(f, y, h)
      procedure(slope) :: f
      real(dp), intent(inout) :: y(4)
      real(dp), intent(in) :: h
      real(dp), dimension(4) :: k1, k2, k3, k4
      call f(y, k1)
      call f(y + h / 2 * k1, k2)
      call f(y + h / 2 * k2, k3)
      call f(y + h * k3, k4)
      y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
   end subroutine runge_kutta

   ! Chooses each step by comparing it with two of half its length.
   subroutine integrate(f, y, duration)
      procedure(slope) :: f
      real(dp), intent(inout) :: y(4)
      real(dp), intent(in) :: duration
      real(dp) :: left, h, error, whole(4), halves(4)
      left = duration
      h = 0.1_dp
      do while (left > 0)
         h = min(h, left)
         whole = y
         halves = y
         call runge_kutta(f, whole, h)
         call runge_kutta(f, halves, h / 2)
         call runge_kutta(f, halves, h / 2)
         error = maxval(abs(whole - halves))
         if (error > 1e-10_dp) then
            h = h / 2
            cycle
         end if
         y = halves
         left = left - h
         if (error < 1e-11_dp) h = 1.5_dp * h
      end do
   end subroutine integrate

   real(dp) function energy(y)
      real(dp), intent(in) :: y(4)
      energy = sum(y(3:4) * y(3:4)) / 2 - 1 / sqrt(sum(y(1:2) * y(1:2)))
   end function energy

   real(dp) function planet(duration)
      real(dp), intent(in) :: duration
      real(dp) :: y(4), before
      y = [1.0_dp, 0.0_dp, 0.0_dp, 0.7_dp + 0.1_dp * uniform()]
      before = energy(y)
      call integrate(gravity, y, duration)
      call require(abs(energy(y) - before) < 1e-6_dp, 'Runge-Kutta')
      planet = y(1)
   end function planet

   real(dp) function peak(x)
      real(dp), intent(in) :: x
      peak = 1 / (1 + x * x)
   end function peak

   recursive function simpson(f, a, b, fa, fm, fb, tolerance) result(area)
      procedure(curve) :: f
      real(dp), intent(in) :: a, b, fa, fm, fb, tolerance
      real(dp) :: area, middle, left, right
      middle = (a + b) / 2
      left = f((a + middle) / 2)
      right = f((middle + b) / 2)
      area = (b - a) / 12 * (fa + 4 * left + 2 * fm + 4 * right + fb)
      if (abs(area - (b - a) / 6 * (fa + 4 * fm + fb)) < tolerance) return
      area = simpson(f, a, middle, fa, left, fm, tolerance / 2) &
             + simpson(f, middle, b, fm, right, fb, tolerance / 2)
   end function simpson

   real(dp) function peak_area()
      real(dp) :: b
      b = 50 + 10 * uniform()
      peak_area = simpson(peak, 0.0_dp, b, peak(0.0_dp), peak(b / 2), peak(b), 1e-12_dp)
      call require(abs(peak_area - atan(b)) < 1e-9_dp, 'Simpson')
   end function peak_area
end module calculus

module molecules
   use basics
   implicit none
   private
   public :: gas

   real(dp), parameter :: spacing = 1.2_dp, reach = 2.4_dp, dt = 0.004_dp
contains
   ! Lennard-Jones forces in a periodic box.
   subroutine find_forces(n, box, position, force)
      integer, intent(in) :: n
      real(dp), intent(in) :: box, position(3, n)
      real(dp), intent(out) :: force(3, n)
      real(dp) :: gap(3), squared, sixth, strength
      integer :: i, j
      force = 0
      do i = 1, n - 1
         do j = i + 1, n
            gap = position(:, i) - position(:, j)
            where (abs(gap) > box / 2) gap = gap - sign(box, gap)
            squared = sum(gap * gap)
            if (squared > reach * reach) cycle
            sixth = 1 / (squared * squared * squared)
            strength = 48 * sixth * (sixth - 0.5_dp) / squared
            force(:, i) = force(:, i) + strength * gap
            force(:, j) = force(:, j) - strength * gap
         end do
      end do
   end subroutine find_forces

   real(dp) function gas(side, steps)
      integer, intent(in) :: side, steps
      real(dp), dimension(3, side * side * side) :: position, velocity, force
      real(dp) :: momentum(3)
      integer :: i, n, step
      n = size(position, 2)
      do i = 0, n - 1
         position(:, i + 1) = spacing * [mod(i, side), mod(i / side, side), i / (side * side)]
      end do
      call fill_randomly(velocity)
      momentum = sum(velocity, dim=2)
      call find_forces(n, side * spacing, position, force)
      do step = 1, steps
         velocity = velocity + dt / 2 * force
         position = position + dt * velocity
         call find_forces(n, side * spacing, position, force)
         velocity = velocity + dt / 2 * force
      end do
      call require(maxval(abs(sum(velocity, dim=2) - momentum)) < 1e-9_dp, 'Verlet')
      gas = sum(velocity * velocity) / (3 * n)
   end function gas
end module molecules

module ordering
   use basics
   implicit none
   private
   public :: median
contains
   subroutine sift(heap, start)
      real(dp), intent(inout) :: heap(:)
      integer, intent(in) :: start
      real(dp) :: sinking
      integer :: parent, child
      parent = start
      sinking = heap(parent)
      do while (2 * parent <= size(heap))
         child = 2 * parent
         if (child < size(heap)) then
            if (heap(child + 1) > heap(child)) child = child + 1
         end if
         if (sinking >= heap(child)) exit
         heap(parent) = heap(child)
         parent = child
      end do
      heap(parent) = sinking
   end subroutine sift

   subroutine heapsort(x)
      real(dp), intent(inout) :: x(:)
      real(dp) :: largest
      integer :: i
      do i = size(x) / 2, 1, -1
         call sift(x, i)
      end do
      do i = size(x), 2, -1
         largest = x(1)
         x(1) = x(i)
         x(i) = largest
         call sift(x(:i-1), 1)
      end do
   end subroutine heapsort

   real(dp) function median(n)
      integer, intent(in) :: n
      real(dp) :: x(n, 1)
      call fill_randomly(x)
      call heapsort(x(:, 1))
      call require(all(x(2:, 1) >= x(:n-1, 1)), 'heapsort')
      median = x((n + 1) / 2, 1)
   end function median
end module ordering

program numerics
   use basics
   use calculus
   use dense
   use fourier
   use molecules
   use multigrid
   use ordering
   use sparse
   implicit none
   character(*), parameter :: names(10) = [character(20) :: &
      'LU', 'QR', 'Jacobi', 'conjugate gradients', 'multigrid', &
      'FFT', 'Runge-Kutta', 'Simpson', 'Verlet', 'heapsort']
   character(20) :: argument
   real(dp) :: sums(size(names))
   integer :: rounds, round, method

   rounds = 1
   if (command_argument_count() > 0) then
      call get_command_argument(1, argument)
      read (argument, *) rounds
   end if

   sums = 0
   do round = 1, rounds
      do method = 1, size(names)
         sums(method) = sums(method) + solve(method)
      end do
   end do
   print '(a, es16.8)', (names(method), sums(method) / rounds, method = 1, size(names))
contains
   real(dp) function solve(method)
      integer, intent(in) :: method
      select case (method)
      case (1)
         solve = linear_system(140)
      case (2)
         solve = least_squares(150, 80)
      case (3)
         solve = eigenvalues(36)
      case (4)
         solve = conjugate_gradients(40)
      case (5)
         solve = poisson(64)
      case (6)
         solve = spectrum(8192)
      case (7)
         solve = planet(40.0_dp)
      case (8)
         solve = peak_area()
      case (9)
         solve = gas(5, 10)
      case default
         solve = median(10001)
      end select
   end function solve
end program numerics
